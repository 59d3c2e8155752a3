/* Pixels: what the PPU shows on a stretch of its current line. */
#ifndef PICTURE_H
#define PICTURE_H

#include <stddef.h>

#include "ppu.h"

enum { COLOUR_COUNT = 64, TILES_PER_SPAN = 33 };

/* The caller sets the first three fields, and reads `pixels` after console_draw. */
struct Canvas {
    int top, bottom;              /* the lines to draw; the others are left as they were */
    uint8_t shades[COLOUR_COUNT]; /* the byte to write for each NES colour */
    uint8_t pixels[SCREEN_HEIGHT][SCREEN_WIDTH];

    /* What holds until the CPU next touches the PPU. */
    bool prepared;
    uint8_t palette_shades[32];
    uint8_t has_sprites[256 + 16];
    int fetched_address; /* eight lines share one row of tiles */
    uint8_t tiles[TILES_PER_SPAN];
    uint64_t tile_palettes[TILES_PER_SPAN];
};

/* Call whenever the PPU's memory or registers may have changed. */
void canvas_forget(Canvas *canvas);
/* False only if no sprite needs drawing on that line. */
bool canvas_has_sprites(const Canvas *canvas, int line);

/* Both cover columns `left` up to `right`, where the PPU's address points at column `left`. */
void draw_span(Canvas *canvas, const Ppu *ppu, const Cartridge *cartridge, int left, int right);
bool sprite_zero_hits(const Ppu *ppu, const Cartridge *cartridge, int left, int right);

/* Write the rounded mean of each `cell` x `cell` square of the drawn lines. `cell` is 1, 2, 4, 8 or 16. */
void canvas_shrink(const Canvas *canvas, int cell, uint8_t *out);

enum { SAMPLES_PER_PIXEL = 4 };

typedef struct {
    int32_t x, y;
} Point;

/* For these two, the canvas holds colour numbers: its shades are 0, 1, 2 and so on. */

/* The rounded mean place of the drawn pixels of that colour, or `otherwise` if there are none. */
Point canvas_find(const Canvas *canvas, int colour, Point otherwise);
/* Each of `size` bytes becomes the rounded mean shade at SAMPLES_PER_PIXEL `offsets` from `centre`.
 * Outside the drawn lines a sample is 0. */
void canvas_sample(const Canvas *canvas, Point centre, const Point *offsets, const uint8_t *shades, size_t size,
                   uint8_t *out);

#endif
