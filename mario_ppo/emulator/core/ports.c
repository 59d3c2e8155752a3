#include "ports.h"

#include <string.h>

enum { DMA_CYCLES = 513, PAD_OPEN_BUS = 0x40 };

static void record(Ports *ports, int32_t cycle, unsigned kind, uint8_t value) {
    if (ports->record_length < RECORD_CAPACITY)
        ports->record[ports->record_length++] = (Access){(uint16_t)cycle, (uint8_t)kind, value};
}

static uint8_t read_pad(Ports *ports) {
    if (ports->strobe) return ports->buttons & 1;
    uint8_t pressed = ports->unread_buttons & 1;
    ports->unread_buttons >>= 1;
    return pressed;
}

uint8_t ports_read(Ports *ports, const Cartridge *cartridge, unsigned address, int32_t cycle) {
    if (address == PAD_ONE) return PAD_OPEN_BUS | read_pad(ports);
    if (address == PAD_TWO) return PAD_OPEN_BUS;
    if (address >= PPU_PORTS_END) return 0;

    unsigned port = address & ACCESS_PORT;
    ppu_run(&ports->ppu, cartridge, dots_through(cycle));
    bool affects_picture = port == PPU_DATA || (port == PPU_STATUS && ports->ppu.second_write);
    if (affects_picture) record(ports, cycle, ACCESS_READ | port, 0);
    return ppu_read(&ports->ppu, cartridge, port);
}

static int32_t copy_to_oam(Ports *ports, const Cartridge *cartridge, const uint8_t *ram, unsigned page, int32_t cycle) {
    if (page << 8 < RAM_MIRRORS_END && ports->record_length + DMA_ENTRIES < RECORD_CAPACITY) {
        const uint8_t *source = &ram[(page << 8) % RAM_SIZE];
        ppu_run(&ports->ppu, cartridge, dots_through(cycle));
        ppu_load_oam(&ports->ppu, source);
        record(ports, cycle, ACCESS_DMA, 0);
        memcpy(&ports->record[ports->record_length], source, 256);
        ports->record_length += DMA_ENTRIES;
    }
    return DMA_CYCLES + ((cycle + 1 + ports->odd_frame) & 1);
}

int32_t ports_write(Ports *ports, const Cartridge *cartridge, const uint8_t *ram, unsigned address, uint8_t value,
                    int32_t cycle) {
    if (address < PPU_PORTS_END) {
        ppu_run(&ports->ppu, cartridge, dots_through(cycle));
        ppu_write(&ports->ppu, address & ACCESS_PORT, value);
        record(ports, cycle, address & ACCESS_PORT, value);
    } else if (address == OAM_DMA) {
        return copy_to_oam(ports, cartridge, ram, value, cycle);
    } else if (address == PAD_ONE) {
        ports->strobe = value & 1;
        if (!ports->strobe) ports->unread_buttons = ports->buttons;
    } else if (ports->wants_sound && address < SOUND_PORTS_END && ports->sound_length < SOUND_CAPACITY) {
        ports->sound[ports->sound_length++] = (Access){(uint16_t)cycle, (uint8_t)(address - SOUND_PORTS), value};
    }
    return 0;
}
