/* One NES, frame for frame the same as nes-py.
 *
 * The caller owns every struct and nothing here allocates. Load a Cartridge, power a
 * Console on, then call console_run_frame. A frame draws nothing: it records what the CPU
 * did to the PPU, and console_draw plays that record back if the picture is wanted.
 * The first console_snapshot_size bytes of a Console are its snapshot.
 */
#ifndef CONSOLE_H
#define CONSOLE_H

#include "cpu.h"
#include "picture.h"
#include "ppu.h"

enum { CONSOLE_RAM_SIZE = 0x800, CYCLES_PER_FRAME = 29781, DOTS_PER_CYCLE = 3 };

/* The CPU needs three cycles or more for each access. */
enum { RECORD_CAPACITY = CYCLES_PER_FRAME / 3 + 128 };

typedef struct {
    uint16_t cycle;
    uint8_t kind; /* see console.c */
    uint8_t value;
} PpuAccess;

typedef struct Console {
    uint8_t ram[CONSOLE_RAM_SIZE];
    Cpu cpu;
    uint8_t buttons, unread_buttons, strobe, odd_frame;
    Ppu ppu, ppu_before_frame;
    uint32_t record_length;
    PpuAccess record[RECORD_CAPACITY];
} Console;

void console_power_on(Console *console, const Cartridge *cartridge);
void console_run_frame(Console *console, const Cartridge *cartridge, uint8_t buttons);
/* Draw the screen as it stood at the end of the last frame. */
void console_draw(const Console *console, const Cartridge *cartridge, Canvas *canvas);

size_t console_snapshot_size(const Console *console);
/* Takes any bytes. Returns false, and changes nothing, if they could not be run safely. */
bool console_restore(Console *console, const uint8_t *snapshot, size_t size);

/* For the CPU: the addresses between RAM and ROM. A write returns the cycles that it stalls for. */
uint8_t console_read_port(Console *console, const Cartridge *cartridge, unsigned address, int32_t cycle);
int32_t console_write_port(Console *console, const Cartridge *cartridge, unsigned address, uint8_t value,
                           int32_t cycle);

#endif
