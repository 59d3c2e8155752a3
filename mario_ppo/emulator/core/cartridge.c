#include "cartridge.h"

#include <string.h>

enum { HEADER_SIZE = 16 };

static void decode_tiles(Cartridge *cartridge) {
    for (int tile = 0; tile < TILE_COUNT; tile++)
        for (int row = 0; row < 8; row++) {
            const uint8_t *planes = &cartridge->patterns[tile * 16 + row];
            for (int column = 0; column < 8; column++)
                cartridge->tile_pixels[row][tile][column] = pattern_pixel(planes[0], planes[8], column);
        }
}

bool cartridge_load(Cartridge *cartridge, const uint8_t *image, size_t size) {
    /* Two program banks, one pattern bank, vertical mirroring, mapper 0. */
    static const uint8_t HEADER[] = {'N', 'E', 'S', 0x1A, 2, 1, 1, 0};
    if (size < HEADER_SIZE + PROGRAM_SIZE + PATTERN_SIZE || memcmp(image, HEADER, sizeof HEADER)) return false;

    memcpy(cartridge->patterns, image + HEADER_SIZE + PROGRAM_SIZE, PATTERN_SIZE);
    decode_tiles(cartridge);
    return program_decode(&cartridge->program, image + HEADER_SIZE);
}
