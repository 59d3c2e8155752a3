/* What lies between RAM and ROM: the PPU and the controller, and a record of what the CPU did to the PPU. */
#ifndef PORTS_H
#define PORTS_H

#include "ppu.h"

typedef struct {
    uint16_t cycle;
    uint8_t kind, value;
} PpuAccess;

/* Its kind is a write to the port of that number, a read, or a DMA with its page in the entries after it. */
enum { ACCESS_PORT = 0x07, ACCESS_READ = 0x08, ACCESS_DMA = 0x10, DMA_ENTRIES = 256 / sizeof(PpuAccess) };

/* The CPU needs three cycles or more for each access. */
enum { RECORD_CAPACITY = CYCLES_PER_FRAME / 3 + 128 };

typedef struct {
    uint8_t buttons, unread_buttons, strobe, odd_frame;
    Ppu ppu, ppu_before_frame;
    uint32_t record_length;
    PpuAccess record[RECORD_CAPACITY];
} Ports;

uint8_t ports_read(Ports *ports, const Cartridge *cartridge, unsigned address, int32_t cycle);
/* Returns the cycles that the CPU stalls for, while a DMA copies from `ram`. */
int32_t ports_write(Ports *ports, const Cartridge *cartridge, const uint8_t *ram, unsigned address, uint8_t value,
                    int32_t cycle);

/* Within a cycle the PPU goes first. */
static inline int32_t dots_through(int32_t cycle) { return (cycle + 1) * DOTS_PER_CYCLE; }

#endif
