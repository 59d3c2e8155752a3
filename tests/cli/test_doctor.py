import imageio_ffmpeg


def test_doctor_finds_both_backends_and_reports_what_is_broken(cli, monkeypatch):
    code, output, _ = cli("doctor")
    assert (code, output.count("starts 1-1")) == (0, 2)
    monkeypatch.setattr(imageio_ffmpeg, "get_ffmpeg_version", lambda: 1 / 0)
    code, output, _ = cli("doctor")
    assert (code, "BROKEN: division by zero" in output, "window" in output) == (1, True, True)
