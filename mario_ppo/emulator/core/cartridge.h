/* An NROM cartridge, decoded once. It never changes, so every console shares one. */
#ifndef CARTRIDGE_H
#define CARTRIDGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "program.h"

enum { PATTERN_SIZE = 0x2000, TILE_COUNT = 512 };

typedef struct {
    Program program;
    uint8_t patterns[PATTERN_SIZE];
    uint8_t tile_pixels[8][TILE_COUNT][8]; /* colour 0 to 3, by row, tile and column */
} Cartridge;

/* False unless `image` is an iNES file with 32 KiB of NROM and vertical mirroring. */
bool cartridge_load(Cartridge *cartridge, const uint8_t *image, size_t size);

static inline uint8_t pattern_pixel(unsigned low_plane, unsigned high_plane, int column) {
    return (uint8_t)((low_plane >> (7 - column) & 1) | (high_plane >> (7 - column) & 1) << 1);
}

#endif
