/* Pixels: what the PPU shows as it runs, on those lines that somebody will look at. */
#ifndef PICTURE_H
#define PICTURE_H

#include "ppu.h"

enum { COLOUR_COUNT = 64, TILES_ACROSS = 32, MARGIN = 8 };

/* The caller sets the first five fields, and reads the wanted lines of `pixels` afterwards. */
typedef struct {
    int top, bottom;              /* no other lines are drawn */
    bool wanted[SCREEN_HEIGHT];   /* and of these, only the wanted ones */
    bool wants_lit_lines;         /* if set, a line becomes wanted when it may show a shade other than 0 */
    uint8_t shades[COLOUR_COUNT]; /* the byte to write for each NES colour */
    uint8_t pixels[SCREEN_HEIGHT][SCREEN_WIDTH];

    /* What holds until the CPU next touches the PPU. */
    bool prepared;
    uint8_t palette_shades[32];
    LineSprites line_sprites[SCREEN_HEIGHT];
    int fetched_address;             /* eight lines share one row of tiles */
    uint8_t tiles[2 * TILES_ACROSS]; /* that row, in the current name table and then in the other */
    uint64_t tile_palettes[2 * TILES_ACROSS];

    uint8_t entries[MARGIN + 2 * SCREEN_WIDTH + MARGIN]; /* the line being composed; tiles overhang both ends */
} Canvas;

/* As ppu_run, but drawing. The status is not kept up, so this is for a copy of the PPU. */
void draw_until(Canvas *canvas, Ppu *ppu, const Cartridge *cartridge, int32_t clock);

#endif
