/* What the CPU reaches beside RAM and the shared ROM, and a record of what it did to the PPU and the sound chip. */
#ifndef PORTS_H
#define PORTS_H

#include "ppu.h"

typedef struct {
    uint16_t cycle;
    uint8_t kind, value;
} Access;

/* Its kind is a write to the port of that number, a read, or a DMA with its page in the entries after it. */
enum { ACCESS_PORT = 0x07, ACCESS_READ = 0x08, ACCESS_DMA = 0x10, DMA_ENTRIES = 256 / sizeof(Access) };

/* The CPU needs three cycles or more for each access. */
enum { RECORD_CAPACITY = CYCLES_PER_FRAME / 3 + 128, SOUND_CAPACITY = 256 };

typedef struct {
    uint8_t buttons, unread_buttons, strobe, odd_frame;
    Ppu ppu, ppu_before_frame;
    int32_t frame_dots; /* the length of the last frame */
    uint32_t record_length;
    Access record[RECORD_CAPACITY];

    /* The rest is in no snapshot. */
    uint8_t window[WINDOW_SIZE];
    uint32_t wants_sound, sound_length;
    Access sound[SOUND_CAPACITY]; /* the last frame's writes; the kind is the port's number */
} Ports;

uint8_t ports_read(Ports *ports, const Cartridge *cartridge, unsigned address, int32_t cycle);
/* Returns the cycles that the CPU stalls for, while a DMA copies from `ram`. */
int32_t ports_write(Ports *ports, const Cartridge *cartridge, const uint8_t *ram, unsigned address, uint8_t value,
                    int32_t cycle);

/* Within a cycle the PPU goes first. */
static inline int32_t dots_through(int32_t cycle) { return (cycle + 1) * DOTS_PER_CYCLE; }

#endif
