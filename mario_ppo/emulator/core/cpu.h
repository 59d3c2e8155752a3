/* The 6502, with nes-py's timing: an instruction takes full effect on its first cycle. */
#ifndef CPU_H
#define CPU_H

#include "ports.h"

typedef struct {
    uint8_t ram[RAM_SIZE];
    int32_t cycle; /* when the next instruction starts, counted from the start of the frame */
    uint16_t pc;
    uint8_t a, x, y, sp, status;
    uint8_t unused;
} Cpu;

void cpu_power_on(Cpu *cpu, const Cartridge *cartridge);
/* Run every instruction that starts before cycle `limit`. */
void cpu_run(Cpu *cpu, Ports *ports, const Cartridge *cartridge, int32_t limit);
void cpu_take_nmi(Cpu *cpu, const Cartridge *cartridge);

#endif
