/* The picture processor, with nes-py's timing.
 *
 * It runs in spans: call ppu_run to bring it up to the CPU's time, then use a port.
 * It draws nothing, and keeps only what the CPU can notice, which costs almost nothing.
 */
#ifndef PPU_H
#define PPU_H

#include "cartridge.h"

enum { SCREEN_WIDTH = 256, SCREEN_HEIGHT = 240, SPRITE_COUNT = 64, SPRITES_PER_LINE = 8 };
enum { EDGE = 8 }; /* the columns on the left that the mask can hide */
enum { VBLANK_LINE = 241, PRE_RENDER_LINE = 261, DOTS_PER_LINE = 341 };
enum { CYCLES_PER_FRAME = 29781, DOTS_PER_CYCLE = 3, DOTS_PER_FRAME = CYCLES_PER_FRAME * DOTS_PER_CYCLE };

enum {
    CONTROL_STEP_DOWN = 0x04,
    CONTROL_SPRITE_BANK = 0x08,
    CONTROL_BACKGROUND_BANK = 0x10,
    CONTROL_TALL_SPRITES = 0x20,
    CONTROL_NMI = 0x80
};
enum { MASK_BACKGROUND_EDGE = 0x02, MASK_SPRITE_EDGE = 0x04, MASK_BACKGROUND = 0x08, MASK_SPRITES = 0x10 };
enum { STATUS_SPRITE_ZERO_HIT = 0x40, STATUS_VBLANK = 0x80 };

typedef struct {
    uint8_t y, tile, attributes, x;
} Sprite;

enum { SPRITE_PALETTE = 0x03, SPRITE_BEHIND = 0x20, SPRITE_FLIP_X = 0x40, SPRITE_FLIP_Y = 0x80 };

typedef struct {
    uint8_t count, indices[SPRITES_PER_LINE];
} LineSprites;

/* The low and the high bits of eight pixels' colours. */
typedef struct {
    unsigned low, high;
} Planes;

typedef struct {
    int32_t clock;         /* dots run since the console's frame began */
    uint16_t line, dot;    /* the next dot to run; a line has dots 1 to 341 */
    uint16_t address;      /* where PPU_DATA points, and the scroll position while drawing */
    uint16_t next_address; /* what PPU_SCROLL and PPU_ADDRESS have set up */
    uint8_t control, mask, status, fine_x, oam_address, read_buffer;
    uint8_t second_write, odd_pass, nmi_raised;
    LineSprites line_sprites; /* in the middle of a frame, most lines leave out all but sprite zero */
    uint8_t palette[32];
    uint8_t oam[SPRITE_COUNT * sizeof(Sprite)];
    uint8_t name_tables[0x800];
    uint8_t unused[2]; /* no hidden padding, so equal states are equal bytes */
} Ppu;

void ppu_power_on(Ppu *ppu);
/* Whether running this state, which may be any bytes, stays within bounds. */
bool ppu_is_valid(const Ppu *ppu);
/* Run until ppu->clock is `clock`. */
void ppu_run(Ppu *ppu, const Cartridge *cartridge, int32_t clock);
/* From the start of a visible line, run that many whole lines, to the start of another visible one.
 * All that they do is scroll: they choose no sprites, and sprite zero does not hit. */
void ppu_skip_lines(Ppu *ppu, int lines);
/* The most lines that can be skipped now, if one whole visible line is still to run before `clock`. May be -1. */
int ppu_skippable_lines(const Ppu *ppu, int32_t clock);
/* How many dots can certainly run before that dot of that line. */
int32_t ppu_dots_before(const Ppu *ppu, int line, int dot);
/* How many dots can certainly run before the vertical blank starts. */
int32_t ppu_dots_before_vblank(const Ppu *ppu);
/* How many dots can certainly run without a change to the status. */
int32_t ppu_dots_before_status_change(const Ppu *ppu);

uint8_t ppu_read(Ppu *ppu, const Cartridge *cartridge, unsigned port);
void ppu_write(Ppu *ppu, unsigned port, uint8_t value);
void ppu_load_oam(Ppu *ppu, const uint8_t page[256]);

static inline Sprite ppu_sprite(const Ppu *ppu, unsigned index) {
    const uint8_t *bytes = &ppu->oam[index % SPRITE_COUNT * sizeof(Sprite)];
    return (Sprite){bytes[0], bytes[1], bytes[2], bytes[3]};
}

static inline int ppu_sprite_height(const Ppu *ppu) { return ppu->control & CONTROL_TALL_SPRITES ? 16 : 8; }

/* The scroll position `tiles` to the right, running on into the other name table. */
static inline uint16_t scrolled_right(unsigned address, int tiles) {
    unsigned column = ((address & 0x1F) | (address >> 5 & 0x20)) + (unsigned)tiles;
    return (uint16_t)((address & ~0x41Fu) | (column & 0x1F) | (column & 0x20) << 5);
}

/* The eight pixels that a background tile has on the current line. */
static inline const uint8_t *ppu_tile_row(const Ppu *ppu, const Cartridge *cartridge, unsigned tile) {
    return cartridge->tile_pixels[ppu->address >> 12 & 7][tile + (ppu->control & CONTROL_BACKGROUND_BANK ? 256u : 0u)];
}

static inline Planes ppu_sprite_planes(const Ppu *ppu, const Cartridge *cartridge, Sprite sprite) {
    /* On the top line the row can be negative, and nes-py then reads the tile before. */
    int height = ppu_sprite_height(ppu), row = (ppu->line - (uint8_t)(sprite.y + 1)) % height;
    if (sprite.attributes & SPRITE_FLIP_Y) row ^= height - 1;
    int address = height == 8 ? sprite.tile * 16 + row + (ppu->control & CONTROL_SPRITE_BANK ? 0x1000 : 0)
                              : (sprite.tile & 1) * 0x1000 + (sprite.tile & 0xFE) * 16 + (row & 7) + (row & 8) * 2;
    return (Planes){address >= 0 ? cartridge->patterns[address] : 0u,
                    address + 8 >= 0 ? cartridge->patterns[address + 8] : 0u};
}

#endif
