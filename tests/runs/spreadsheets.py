"""The ways in which a spreadsheet, or its user, saves a CSV again."""

import csv
import io

from tests.running import rows


def _each_cell(change):
    return lambda header, body: [header, *([change(cell) for cell in row] for row in body)]


def _with_decimals(cell):
    return f"{float(cell):.2f}" if cell[-1:].isdigit() else cell


EDITS = {
    "nothing": lambda header, body: [header, *body],
    "decimal commas": _each_cell(lambda cell: cell.replace(".", ",")),
    "decimals": _each_cell(_with_decimals),
    "thousands": _each_cell(lambda cell: f"{int(cell) * 100:,}" if cell.isdigit() else cell),
    "title": lambda header, body: [["My first run"], header, *body],
    "capitals": lambda header, body: [[name.capitalize() for name in header], *body],
    "sorted": lambda header, body: [header, *reversed(body)],
    "filtered": lambda header, body: [header, *body[1:]],
    "total": lambda header, body: [header, *body, ["total", *["1"] * (len(header) - 1)]],
    "fewer columns": lambda header, body: [row[:3] + row[4:] for row in (header, *body)],
    "more columns": lambda header, body: [[*header, "note"], *([*row, "good, I think"] for row in body)],
}


def resave(path, edit="nothing", encoding="utf-8", **dialect):
    """Gives the bytes that were saved."""
    header, *body = csv.reader(path.read_text().splitlines())
    csv.writer(text := io.StringIO(), **dialect).writerows(EDITS[edit](header, body))
    path.write_bytes(content := text.getvalue().encode(encoding))
    return content


def resave_at_random(path, random):
    edit, encoding = random.choice(list(EDITS)), random.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    quoting, ending = random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), random.choice(["\n", "\r\n"])
    return resave(path, edit, encoding, delimiter=random.choice(",;\t"), quoting=quoting, lineterminator=ending)


def kept(folder):
    return {path.read_bytes() for path in folder.glob("*.kept-*")}


def updates(path):
    return [int(row["update"]) for row in rows(path)]
