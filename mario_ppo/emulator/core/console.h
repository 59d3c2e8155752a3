/* One NES, frame for frame the same as nes-py.
 *
 * The caller owns every struct and nothing here allocates. Load a Cartridge, fill a Console's
 * window, power it on, then call console_run_frame. A frame draws nothing: it records what the CPU
 * did to the PPU, and console_draw plays that record back if the picture is wanted.
 * The first console_snapshot_size bytes of a Console are its snapshot.
 *
 * Each module includes only those before it:
 *   addresses, opcodes, sequences, handlers, program, cartridge,
 *   ppu, picture, ports, cpu, console, motion, view, module.
 */
#ifndef CONSOLE_H
#define CONSOLE_H

#include "cpu.h"
#include "picture.h"
#include "ports.h"

typedef struct {
    Cpu cpu;
    Ports ports;
} Console;

void console_power_on(Console *console, const Cartridge *cartridge);
/* A real console's frame ends at the vertical blank. nes-py's ends after a fixed count of cycles, anywhere. */
void console_run_frame(Console *console, const Cartridge *cartridge, uint8_t buttons, bool ends_at_vblank);
/* Draw the lines that the canvas wants, as they stood at the end of the last frame. */
void console_draw(const Console *console, const Cartridge *cartridge, Canvas *canvas);

void console_copy(Console *copy, const Console *console);
size_t console_snapshot_size(const Console *console);
/* Takes any bytes. Returns false, and changes nothing, if they could not be run safely. */
bool console_restore(Console *console, const uint8_t *snapshot, size_t size);

#endif
