#include "view.h"

#include <string.h>

static void set_up(Canvas *canvas, View view, bool wants_every_line) {
    canvas->top = view.top;
    canvas->bottom = view.bottom;
    canvas->wants_lit_lines = false;
    memset(canvas->wanted, wants_every_line, sizeof canvas->wanted);
    memcpy(canvas->shades, view.shades, COLOUR_COUNT);
}

static void shade_colours(uint8_t *restrict out, const uint8_t *colours, const uint8_t *shades) {
    for (int x = 0; x < SCREEN_WIDTH; x++) out[x] = shades[colours[x] % COLOUR_COUNT];
}

static void draw(Source source, Canvas *canvas) {
    if (!source.picture) {
        console_draw(source.console, source.cartridge, canvas);
        return;
    }
    for (int y = canvas->top; y < canvas->bottom; y++) {
        canvas->wanted[y] |= canvas->wants_lit_lines;
        if (canvas->wanted[y]) shade_colours(canvas->pixels[y], source.picture + y * SCREEN_WIDTH, canvas->shades);
    }
}

/* ---- Shrinking ---- */

static inline void shrink(const Canvas *canvas, const int cell, uint8_t *restrict out) {
    for (int top = canvas->top; top + cell <= canvas->bottom; top += cell, out += SCREEN_WIDTH / cell) {
        uint16_t columns[SCREEN_WIDTH];
        for (int x = 0; x < SCREEN_WIDTH; x++) {
            uint16_t sum = 0;
            for (int y = 0; y < cell; y++) sum = (uint16_t)(sum + canvas->pixels[top + y][x]);
            columns[x] = sum;
        }
        for (int square = 0; square < SCREEN_WIDTH / cell; square++) {
            uint16_t sum = (uint16_t)(cell * cell / 2);
            for (int x = 0; x < cell; x++) sum = (uint16_t)(sum + columns[square * cell + x]);
            out[square] = (uint8_t)(sum / (cell * cell));
        }
    }
}

void view_shrink(const Console *console, const Cartridge *cartridge, Canvas *canvas, View view, int cell,
                 uint8_t *out) {
    set_up(canvas, view, true);
    console_draw(console, cartridge, canvas);
    switch (cell) { /* a constant size lets the compiler vectorise */
    case 2: shrink(canvas, 2, out); break;
    case 4: shrink(canvas, 4, out); break;
    case 8: shrink(canvas, 8, out); break;
    case 16: shrink(canvas, 16, out); break;
    default: memcpy(out, canvas->pixels[canvas->top], (size_t)(canvas->bottom - canvas->top) * SCREEN_WIDTH);
    }
}

/* ---- Finding the centre ---- */

/* False, and `centre` is left as it is, if none of the colours is to be seen.
 * They are drawn as 1 and all others as 0, so only the few lines that may show them are drawn at all. */
static bool find_colours(Source source, Canvas *canvas, View view, uint64_t colours, Point *centre) {
    if (!colours) return false;
    uint8_t shades[COLOUR_COUNT];
    for (int colour = 0; colour < COLOUR_COUNT; colour++) shades[colour] = colours >> colour & 1;
    set_up(canvas, (View){shades, view.top, view.bottom}, false);
    canvas->wants_lit_lines = true;
    draw(source, canvas);

    int32_t count = 0, across = 0, down = 0;
    for (int y = view.top; y < view.bottom; y++) {
        if (!canvas->wanted[y]) continue;
        uint16_t line_count = 0, line_across = 0; /* narrow sums vectorise best */
        for (uint16_t x = 0; x < SCREEN_WIDTH; x++) {
            line_count = (uint16_t)(line_count + canvas->pixels[y][x]);
            line_across = (uint16_t)(line_across + canvas->pixels[y][x] * x);
        }
        count += line_count, across += line_across, down += line_count * y;
    }
    if (count) *centre = (Point){(across + count / 2) / count, (down + count / 2) / count};
    return count;
}

static bool has_shape(const Canvas *canvas, const Shape *shape, int x, int y) {
    for (int row = 0; row < SHAPE_ROWS; row++)
        for (int column = 0; column < SHAPE_COLUMNS; column++) {
            uint8_t which = shape->pixels[row][column];
            if (which && canvas->pixels[y - 1 + row][x + column] != canvas->pixels[y][x + (which > 1)]) return false;
        }
    return true;
}

static bool find_shape(Source source, Canvas *canvas, View view, const Sampling *sampling, Point *centre) {
    if (!sampling->shape_count) return false;
    uint8_t numbers[COLOUR_COUNT];
    for (int colour = 0; colour < COLOUR_COUNT; colour++) numbers[colour] = (uint8_t)colour;
    set_up(canvas, (View){numbers, view.top, view.bottom}, true);
    draw(source, canvas);
    for (int y = view.top + 1; y < view.bottom - 1; y++)
        for (int x = 0; x + SHAPE_COLUMNS <= SCREEN_WIDTH; x++) {
            if (canvas->pixels[y][x] == canvas->pixels[y][x + 1]) continue;
            for (const Shape *shape = sampling->shapes; shape < sampling->shapes + sampling->shape_count; shape++)
                if (has_shape(canvas, shape, x, y)) return *centre = (Point){x + shape->right, y + shape->down}, true;
        }
    return false;
}

static bool find_centre(Source source, Canvas *canvas, View view, const Sampling *sampling, Point *centre) {
    return find_colours(source, canvas, view, sampling->colours, centre) ||
           find_shape(source, canvas, view, sampling, centre);
}

/* ---- Sampling ---- */

enum { UNSEEN = SCREEN_WIDTH };

/* `centre` plus `offset` if that is from `first` up to `end`, or else UNSEEN. */
static unsigned place(int32_t centre, int32_t offset, int first, int end) {
    uint32_t sum = (uint32_t)centre + (uint32_t)offset;
    return sum - (uint32_t)first < (uint32_t)(end - first) ? sum : UNSEEN;
}

static void sample_anywhere(const Canvas *canvas, const Sampling *sampling, Point centre, uint8_t *restrict out) {
    for (size_t pixel = 0; pixel < sampling->height * sampling->width; pixel++) {
        unsigned sum = SAMPLES_PER_PIXEL / 2;
        for (int i = 0; i < SAMPLES_PER_PIXEL; i++) {
            Point offset = sampling->offsets[pixel][i];
            unsigned x = place(centre.x, offset.x, 0, SCREEN_WIDTH);
            unsigned y = place(centre.y, offset.y, canvas->top, canvas->bottom);
            if (x != UNSEEN && y != UNSEEN) sum += canvas->pixels[y][x];
        }
        out[pixel] = (uint8_t)(sum / SAMPLES_PER_PIXEL);
    }
}

/* In a grid, a pixel's samples are upper left, upper right, lower left and lower right. */
static int32_t grid_x(const Sampling *sampling, size_t column, int side) { return sampling->offsets[column][side].x; }

static int32_t grid_y(const Sampling *sampling, size_t row, int side) {
    return sampling->offsets[row * sampling->width][2 * side].y;
}

bool sampling_is_grid(const Sampling *sampling) {
    if (sampling->width == 0 || sampling->width > SCREEN_WIDTH) return false;
    for (size_t row = 0; row < sampling->height; row++)
        for (size_t column = 0; column < sampling->width; column++) {
            const Point *samples = sampling->offsets[row * sampling->width + column];
            for (int i = 0; i < SAMPLES_PER_PIXEL; i++)
                if (samples[i].x != grid_x(sampling, column, i % 2) || samples[i].y != grid_y(sampling, row, i / 2))
                    return false;
        }
    return true;
}

static unsigned grid_line(const Canvas *canvas, const Sampling *sampling, Point centre, size_t row, int side) {
    return place(centre.y, grid_y(sampling, row, side), canvas->top, canvas->bottom);
}

static void want_grid_lines(Canvas *canvas, const Sampling *sampling, Point centre) {
    for (size_t row = 0; row < sampling->height; row++)
        for (int side = 0; side < 2; side++) {
            unsigned y = grid_line(canvas, sampling, centre, row, side);
            if (y != UNSEEN) canvas->wanted[y] = true;
        }
}

/* A row's two lines are added first, which vectorises, and leaves two look-ups for each pixel. */
static void sample_grid(const Canvas *canvas, const Sampling *sampling, Point centre, uint8_t *restrict out) {
    static const uint8_t BLANK[SCREEN_WIDTH] = {0};
    const size_t width = sampling->width;
    uint16_t columns[SCREEN_WIDTH][2], sums[UNSEEN + 1];
    sums[UNSEEN] = 0;
    for (size_t column = 0; column < width; column++)
        for (int side = 0; side < 2; side++)
            columns[column][side] = (uint16_t)place(centre.x, grid_x(sampling, column, side), 0, SCREEN_WIDTH);

    memset(out, 0, sampling->height * width);
    for (size_t row = 0; row < sampling->height; row++, out += width) {
        unsigned upper_y = grid_line(canvas, sampling, centre, row, 0);
        unsigned lower_y = grid_line(canvas, sampling, centre, row, 1);
        if (upper_y == UNSEEN && lower_y == UNSEEN) continue;
        const uint8_t *upper = upper_y == UNSEEN ? BLANK : canvas->pixels[upper_y];
        const uint8_t *lower = lower_y == UNSEEN ? BLANK : canvas->pixels[lower_y];
        for (int x = 0; x < SCREEN_WIDTH; x++) sums[x] = (uint16_t)(upper[x] + lower[x]);
        for (size_t column = 0; column < width; column++) {
            unsigned sum = SAMPLES_PER_PIXEL / 2u + sums[columns[column][0]] + sums[columns[column][1]];
            out[column] = (uint8_t)(sum / SAMPLES_PER_PIXEL);
        }
    }
}

static void want_sampled_lines(Canvas *canvas, View view, const Sampling *sampling, Point centre) {
    set_up(canvas, view, !sampling->is_grid);
    if (sampling->is_grid) want_grid_lines(canvas, sampling, centre);
}

static void sample(const Canvas *canvas, const Sampling *sampling, Point centre, uint8_t *out) {
    if (sampling->is_grid)
        sample_grid(canvas, sampling, centre, out);
    else
        sample_anywhere(canvas, sampling, centre, out);
}

void view_sample(Source now, Canvas *canvas, View view, const Sampling *sampling, uint8_t *out) {
    Point centre = sampling->centre;
    find_centre(now, canvas, view, sampling, &centre);
    want_sampled_lines(canvas, view, sampling, centre);
    draw(now, canvas);
    sample(canvas, sampling, centre, out);
}

void view_sample_motion(Source now, Source earlier, Canvas canvases[2], View view, const Sampling *sampling,
                        uint8_t *out) {
    Point centre = sampling->centre;
    if (!find_centre(now, canvases, view, sampling, &centre))
        find_colours(earlier, canvases, view, sampling->colours, &centre);
    for (int i = 0; i < 2; i++) {
        want_sampled_lines(&canvases[i], view, sampling, centre);
        for (int y = view.top; y < view.bottom; y += SCROLL_LINE_PITCH) canvases[i].wanted[y] = true;
        draw(i ? earlier : now, &canvases[i]);
    }
    mark_motion(&canvases[1], &canvases[0]);
    for (size_t i = 0; i < 2; i++) sample(&canvases[i], sampling, centre, out + i * sampling->height * sampling->width);
}
