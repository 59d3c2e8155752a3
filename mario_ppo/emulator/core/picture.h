/* Pixels: what the PPU shows as it runs. */
#ifndef PICTURE_H
#define PICTURE_H

#include <stddef.h>

#include "ppu.h"

enum { COLOUR_COUNT = 64, TILES_PER_SPAN = 33 };

/* The caller sets the first three fields, and reads `pixels` after console_draw. */
typedef struct {
    int top, bottom;              /* the lines to draw; the others are left as they were */
    uint8_t shades[COLOUR_COUNT]; /* the byte to write for each NES colour */
    uint8_t pixels[SCREEN_HEIGHT][SCREEN_WIDTH];

    /* What holds until the CPU next touches the PPU. */
    bool prepared;
    uint8_t palette_shades[32];
    LineSprites line_sprites[SCREEN_HEIGHT];
    int fetched_address; /* eight lines share one row of tiles */
    uint8_t tiles[TILES_PER_SPAN];
    uint64_t tile_palettes[TILES_PER_SPAN];
} Canvas;

/* As ppu_run, but drawing. The status is not kept up, so this is for a copy of the PPU. */
void draw_until(Canvas *canvas, Ppu *ppu, const Cartridge *cartridge, int32_t clock);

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
