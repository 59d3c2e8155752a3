/* What the CPU finds where: RAM and its mirrors, the ports of the other chips, and the ROM. */
#ifndef ADDRESSES_H
#define ADDRESSES_H

enum { RAM_SIZE = 0x800, RAM_MIRRORS_END = 0x2000 };

/* The PPU has eight ports, which repeat up to PPU_PORTS_END. */
enum { PPU_PORTS = 0x2000, PPU_PORTS_END = 0x4000 };
enum { PPU_CONTROL, PPU_MASK, PPU_STATUS, PPU_OAM_ADDRESS, PPU_OAM_DATA, PPU_SCROLL, PPU_ADDRESS, PPU_DATA };

enum { SOUND_PORTS = 0x4000, SOUND_PORTS_END = 0x4018 };
enum { OAM_DMA = 0x4014, PAD_ONE = 0x4016, PAD_TWO = 0x4017 };
enum { PROGRAM_START = 0x8000, PROGRAM_SIZE = 0x8000, ADDRESS_COUNT = 0x10000 };

/* Each console has its own copy of this part of the ROM, so that each can hold other data. No code runs from it. */
enum { WINDOW_START = 0x9CB4, WINDOW_SIZE = 0x400 };

#endif
