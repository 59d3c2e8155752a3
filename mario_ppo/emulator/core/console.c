#include "console.h"

#include <string.h>

void console_power_on(Console *console, const Cartridge *cartridge) {
    memset(console, 0, offsetof(Console, ports.record));
    cpu_power_on(&console->cpu, cartridge);
    ppu_power_on(&console->ports.ppu);
    console->ports.ppu_before_frame = console->ports.ppu;
    console->ports.strobe = true;
    console->ports.frame_dots = DOTS_PER_FRAME;
}

void console_run_frame(Console *console, const Cartridge *cartridge, uint8_t buttons, bool ends_at_vblank) {
    Ports *ports = &console->ports;
    Ppu *ppu = &ports->ppu;
    ports->buttons = buttons;
    ports->ppu_before_frame = *ppu;
    ports->record_length = ports->sound_length = 0;

    int32_t length = CYCLES_PER_FRAME;
    for (;;) {
        int32_t vblank_cycle = (ppu->clock + ppu_dots_before_vblank(ppu)) / DOTS_PER_CYCLE;
        if (vblank_cycle >= length) break;
        cpu_run(&console->cpu, ports, cartridge, vblank_cycle);
        ppu_run(ppu, cartridge, dots_through(vblank_cycle));
        if (ppu->nmi_raised) cpu_take_nmi(&console->cpu, cartridge);
        ppu->nmi_raised = false;
        if (ends_at_vblank && ppu->line == VBLANK_LINE && ppu->dot > 1) length = vblank_cycle + 1;
    }
    ports->frame_dots = length * DOTS_PER_CYCLE;
    cpu_run(&console->cpu, ports, cartridge, length);
    ppu_run(ppu, cartridge, ports->frame_dots);

    ppu->clock = 0;
    console->cpu.cycle -= length;
    ports->odd_frame ^= (uint8_t)(length & 1);
}

/* ---- Drawing. A frame is no shorter than the visible part of a pass, so it covers every pixel. ---- */

void console_draw(const Console *console, const Cartridge *cartridge, Canvas *canvas) {
    const Ports *ports = &console->ports;
    Ppu ppu = ports->ppu_before_frame;
    for (uint32_t i = 0; i < ports->record_length; i++) {
        Access access = ports->record[i];
        draw_until(canvas, &ppu, cartridge, dots_through(access.cycle));
        if (access.kind & ACCESS_DMA) {
            if (i + DMA_ENTRIES >= ports->record_length) break;
            ppu_load_oam(&ppu, (const uint8_t *)&ports->record[i + 1]);
            i += DMA_ENTRIES;
        } else if (access.kind & ACCESS_READ) {
            ppu_read(&ppu, cartridge, access.kind & ACCESS_PORT);
        } else {
            ppu_write(&ppu, access.kind & ACCESS_PORT, access.value);
        }
    }
    draw_until(canvas, &ppu, cartridge, ports->frame_dots);
}

/* ---- Snapshots ---- */

void console_copy(Console *copy, const Console *console) { memmove(copy, console, console_snapshot_size(console)); }

static size_t snapshot_size(uint32_t record_length) {
    return offsetof(Console, ports.record) + record_length * sizeof(Access);
}

size_t console_snapshot_size(const Console *console) { return snapshot_size(console->ports.record_length); }

bool console_restore(Console *console, const uint8_t *snapshot, size_t size) {
    if (size < snapshot_size(0)) return false;
    int32_t cycle, frame_dots;
    Ppu ppu, ppu_before_frame;
    uint32_t record_length;
    memcpy(&cycle, snapshot + offsetof(Console, cpu.cycle), sizeof cycle);
    memcpy(&frame_dots, snapshot + offsetof(Console, ports.frame_dots), sizeof frame_dots);
    memcpy(&ppu, snapshot + offsetof(Console, ports.ppu), sizeof ppu);
    memcpy(&ppu_before_frame, snapshot + offsetof(Console, ports.ppu_before_frame), sizeof ppu);
    memcpy(&record_length, snapshot + offsetof(Console, ports.record_length), sizeof record_length);

    if (record_length > RECORD_CAPACITY || size != snapshot_size(record_length)) return false;
    if (cycle < 0 || cycle >= CYCLES_PER_FRAME || frame_dots < 0 || frame_dots > DOTS_PER_FRAME) return false;
    if (!ppu_is_valid(&ppu) || !ppu_is_valid(&ppu_before_frame)) return false;
    memcpy(console, snapshot, size);
    return true;
}
