/* The 6502, with nes-py's timing: an instruction takes full effect on its first cycle. */
#ifndef CPU_H
#define CPU_H

#include "cartridge.h"

typedef struct {
    int32_t cycle; /* when the next instruction starts, counted from the start of the frame */
    uint16_t pc;
    uint8_t a, x, y, sp, status;
    uint8_t unused;
} Cpu;

struct Console;

void cpu_power_on(Cpu *cpu, const Cartridge *cartridge);
/* Run every instruction that starts before cycle `limit`. */
void cpu_run(struct Console *console, const Cartridge *cartridge, int32_t limit);
void cpu_take_nmi(struct Console *console, const Cartridge *cartridge);

#endif
