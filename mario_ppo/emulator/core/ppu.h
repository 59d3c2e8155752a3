/* The picture processor, with nes-py's timing.
 *
 * It runs in spans: call ppu_run to bring it up to the CPU's time, then use a port.
 * Without a canvas it keeps only what the CPU can notice, which costs almost nothing.
 */
#ifndef PPU_H
#define PPU_H

#include "cartridge.h"

enum { SCREEN_WIDTH = 256, SCREEN_HEIGHT = 240, SPRITE_COUNT = 64, SPRITES_PER_LINE = 8 };
enum { VBLANK_LINE = 241, PRE_RENDER_LINE = 261, DOTS_PER_LINE = 341 };

enum { PPU_PORTS = 0x2000 };
enum { PPU_CONTROL, PPU_MASK, PPU_STATUS, PPU_OAM_ADDRESS, PPU_OAM_DATA, PPU_SCROLL, PPU_ADDRESS, PPU_DATA };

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

typedef struct {
    int32_t clock;         /* dots run since the console's frame began */
    uint16_t line, dot;    /* the next dot to run; a line has dots 1 to 341 */
    uint16_t address;      /* where PPU_DATA points, and the scroll position while drawing */
    uint16_t next_address; /* what PPU_SCROLL and PPU_ADDRESS have set up */
    uint8_t control, mask, status, fine_x, oam_address, read_buffer;
    uint8_t second_write, odd_pass, nmi_raised;
    uint8_t line_sprite_count, line_sprites[SPRITES_PER_LINE];
    uint8_t palette[32];
    uint8_t oam[SPRITE_COUNT * sizeof(Sprite)];
    uint8_t name_tables[0x800];
    uint8_t unused[2]; /* no hidden padding, so equal states are equal bytes */
} Ppu;

typedef struct Canvas Canvas;

void ppu_power_on(Ppu *ppu);
/* Whether running this state, which may be any bytes, stays within bounds. */
bool ppu_is_valid(const Ppu *ppu);
/* Run until ppu->clock is `clock`, drawing if there is a canvas. */
void ppu_run(Ppu *ppu, const Cartridge *cartridge, int32_t clock, Canvas *canvas);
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

static inline uint8_t pattern_pixel(unsigned low_plane, unsigned high_plane, int column) {
    return (uint8_t)((low_plane >> (7 - column) & 1) | (high_plane >> (7 - column) & 1) << 1);
}

#endif
