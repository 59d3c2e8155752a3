#include "console.h"

#include <string.h>

enum { RAM_MIRRORS_END = 0x2000, PPU_PORTS_END = 0x4000, OAM_DMA = 0x4014, PAD_ONE = 0x4016, PAD_TWO = 0x4017 };
enum { DMA_CYCLES = 513, PAD_OPEN_BUS = 0x40 };

/* An access is a write to the port of that number, a read, or a DMA with its page in the entries after it. */
enum { ACCESS_PORT = 0x07, ACCESS_READ = 0x08, ACCESS_DMA = 0x10, DMA_ENTRIES = 256 / sizeof(PpuAccess) };

void console_power_on(Console *console, const Cartridge *cartridge) {
    memset(console, 0, offsetof(Console, record));
    cpu_power_on(&console->cpu, cartridge);
    ppu_power_on(&console->ppu);
    console->ppu_before_frame = console->ppu;
    console->strobe = true;
}

/* Within a cycle the PPU goes first. */
static int32_t dots_through(int32_t cycle) { return (cycle + 1) * DOTS_PER_CYCLE; }

void console_run_frame(Console *console, const Cartridge *cartridge, uint8_t buttons) {
    Ppu *ppu = &console->ppu;
    console->buttons = buttons;
    console->ppu_before_frame = *ppu;
    console->record_length = 0;

    for (;;) {
        int32_t vblank_cycle = (ppu->clock + ppu_dots_before_vblank(ppu)) / DOTS_PER_CYCLE;
        if (vblank_cycle >= CYCLES_PER_FRAME) break;
        cpu_run(console, cartridge, vblank_cycle);
        ppu_run(ppu, cartridge, dots_through(vblank_cycle), NULL);
        if (ppu->nmi_raised) cpu_take_nmi(console, cartridge);
        ppu->nmi_raised = false;
    }
    cpu_run(console, cartridge, CYCLES_PER_FRAME);
    ppu_run(ppu, cartridge, CYCLES_PER_FRAME * DOTS_PER_CYCLE, NULL);

    ppu->clock = 0;
    console->cpu.cycle -= CYCLES_PER_FRAME;
    console->odd_frame = !console->odd_frame;
}

/* ---- Ports ---- */

static void record(Console *console, int32_t cycle, unsigned kind, uint8_t value) {
    if (console->record_length < RECORD_CAPACITY)
        console->record[console->record_length++] = (PpuAccess){(uint16_t)cycle, (uint8_t)kind, value};
}

static uint8_t read_pad(Console *console) {
    if (console->strobe) return console->buttons & 1;
    uint8_t pressed = console->unread_buttons & 1;
    console->unread_buttons >>= 1;
    return pressed;
}

uint8_t console_read_port(Console *console, const Cartridge *cartridge, unsigned address, int32_t cycle) {
    if (address == PAD_ONE) return PAD_OPEN_BUS | read_pad(console);
    if (address == PAD_TWO) return PAD_OPEN_BUS;
    if (address >= PPU_PORTS_END) return 0;

    unsigned port = address & ACCESS_PORT;
    ppu_run(&console->ppu, cartridge, dots_through(cycle), NULL);
    bool affects_picture = port == PPU_DATA || (port == PPU_STATUS && console->ppu.second_write);
    if (affects_picture) record(console, cycle, ACCESS_READ | port, 0);
    return ppu_read(&console->ppu, cartridge, port);
}

static int32_t copy_to_oam(Console *console, const Cartridge *cartridge, unsigned page, int32_t cycle) {
    if (page << 8 < RAM_MIRRORS_END && console->record_length + DMA_ENTRIES < RECORD_CAPACITY) {
        const uint8_t *source = &console->ram[(page << 8) % CONSOLE_RAM_SIZE];
        ppu_run(&console->ppu, cartridge, dots_through(cycle), NULL);
        ppu_load_oam(&console->ppu, source);
        record(console, cycle, ACCESS_DMA, 0);
        memcpy(&console->record[console->record_length], source, 256);
        console->record_length += DMA_ENTRIES;
    }
    return DMA_CYCLES + ((cycle + 1 + console->odd_frame) & 1);
}

int32_t console_write_port(Console *console, const Cartridge *cartridge, unsigned address, uint8_t value,
                           int32_t cycle) {
    if (address < PPU_PORTS_END) {
        ppu_run(&console->ppu, cartridge, dots_through(cycle), NULL);
        ppu_write(&console->ppu, address & ACCESS_PORT, value);
        record(console, cycle, address & ACCESS_PORT, value);
    } else if (address == OAM_DMA) {
        return copy_to_oam(console, cartridge, value, cycle);
    } else if (address == PAD_ONE) {
        console->strobe = value & 1;
        if (!console->strobe) console->unread_buttons = console->buttons;
    }
    return 0;
}

/* ---- Drawing. A frame is a little longer than a pass of the PPU, so it covers every pixel. ---- */

void console_draw(const Console *console, const Cartridge *cartridge, Canvas *canvas) {
    Ppu ppu = console->ppu_before_frame;
    for (uint32_t i = 0; i < console->record_length; i++) {
        PpuAccess access = console->record[i];
        ppu_run(&ppu, cartridge, dots_through(access.cycle), canvas);
        if (access.kind & ACCESS_DMA) {
            if (i + DMA_ENTRIES >= console->record_length) break;
            ppu_load_oam(&ppu, (const uint8_t *)&console->record[i + 1]);
            i += DMA_ENTRIES;
        } else if (access.kind & ACCESS_READ) {
            ppu_read(&ppu, cartridge, access.kind & ACCESS_PORT);
        } else {
            ppu_write(&ppu, access.kind & ACCESS_PORT, access.value);
        }
    }
    ppu_run(&ppu, cartridge, CYCLES_PER_FRAME * DOTS_PER_CYCLE, canvas);
}

/* ---- Snapshots ---- */

static size_t snapshot_size(uint32_t record_length) {
    return offsetof(Console, record) + record_length * sizeof(PpuAccess);
}

size_t console_snapshot_size(const Console *console) { return snapshot_size(console->record_length); }

bool console_restore(Console *console, const uint8_t *snapshot, size_t size) {
    if (size < snapshot_size(0)) return false;
    Cpu cpu;
    Ppu ppu, ppu_before_frame;
    uint32_t record_length;
    memcpy(&cpu, snapshot + offsetof(Console, cpu), sizeof cpu);
    memcpy(&ppu, snapshot + offsetof(Console, ppu), sizeof ppu);
    memcpy(&ppu_before_frame, snapshot + offsetof(Console, ppu_before_frame), sizeof ppu);
    memcpy(&record_length, snapshot + offsetof(Console, record_length), sizeof record_length);

    if (record_length > RECORD_CAPACITY || size != snapshot_size(record_length)) return false;
    if (cpu.cycle < 0 || cpu.cycle >= CYCLES_PER_FRAME) return false;
    if (!ppu_is_valid(&ppu) || !ppu_is_valid(&ppu_before_frame)) return false;
    memcpy(console, snapshot, size);
    return true;
}
