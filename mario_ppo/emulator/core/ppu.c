#include "ppu.h"

#include <string.h>

enum { HORIZONTAL_BITS = 0x041F, VERTICAL_BITS = 0x7BE0, FINE_Y_BITS = 0x7000, COARSE_Y_BITS = 0x03E0 };
enum { DOT_NEXT_ROW = 257, DOT_COPY_HORIZONTAL = 258, DOT_COPY_VERTICAL = 281, DOT_COPY_VERTICAL_END = 305 };
enum { NAME_TABLES = 0x2000, LAST_NAME_TABLE = 0x2C00, PALETTE = 0x3EFF, MEMORY_END = 0x3FFF };

void ppu_power_on(Ppu *ppu) {
    memset(ppu, 0, sizeof *ppu);
    ppu->line = PRE_RENDER_LINE;
    ppu->mask = MASK_BACKGROUND | MASK_SPRITES;
}

bool ppu_is_valid(const Ppu *ppu) {
    return ppu->clock == 0 && ppu->line <= PRE_RENDER_LINE && ppu->dot <= DOTS_PER_LINE && ppu->fine_x < 8 &&
           ppu->line_sprites.count <= SPRITES_PER_LINE && (ppu->dot > 0 || ppu->line == PRE_RENDER_LINE);
}

/* ---- Time. Each run_ function covers dots `from` up to but not including `to`. ---- */

static int least(int a, int b) { return a < b ? a : b; }

static bool covers(int from, int to, int dot) { return from <= dot && dot < to; }

static bool shows_everything(const Ppu *ppu) { return (ppu->mask & MASK_BACKGROUND) && (ppu->mask & MASK_SPRITES); }

static bool has_sprite_zero(const Ppu *ppu) { return ppu->line_sprites.count && ppu->line_sprites.indices[0] == 0; }

static void copy_scroll(Ppu *ppu, unsigned bits) {
    ppu->address = (uint16_t)((ppu->address & ~bits) | (ppu->next_address & bits));
}

/* After line 239 comes the other name table. Lines 240 to 255, which only a write can reach, lead back to 0. */
static uint16_t scrolled_down(unsigned address, int lines) {
    unsigned before = (address & COARSE_Y_BITS) >> 2 | (address & FINE_Y_BITS) >> 12, y = before + (unsigned)lines;
    if (before < SCREEN_HEIGHT && y >= SCREEN_HEIGHT) y -= SCREEN_HEIGHT, address ^= 0x0800;
    return (uint16_t)((address & ~(unsigned)(FINE_Y_BITS | COARSE_Y_BITS)) | (y & 0xF8) << 2 | (y & 7) << 12);
}

/* Choose the next line's sprites from the first `limit`. */
static void choose_sprites(Ppu *ppu, unsigned limit) {
    unsigned count = 0, line = ppu->line, height = (unsigned)ppu_sprite_height(ppu);
    for (unsigned index = ppu->oam_address / 4u; index < limit; index++) {
        if (line - ppu->oam[index * sizeof(Sprite)] >= height) continue;
        ppu->line_sprites.indices[count++] = (uint8_t)index;
        if (count == SPRITES_PER_LINE) break;
    }
    ppu->line_sprites.count = (uint8_t)count;
}

static unsigned sprite_pixel(const Ppu *ppu, Sprite sprite, Planes planes, int x) {
    if (x < EDGE && !(ppu->mask & MASK_SPRITE_EDGE)) return 0;
    int column = x - sprite.x;
    return pattern_pixel(planes.low, planes.high, sprite.attributes & SPRITE_FLIP_X ? 7 - column : column);
}

/* In columns `left` up to `right`, where the address points at column `left`. */
static bool sprite_zero_hits(const Ppu *ppu, const Cartridge *cartridge, int left, int right) {
    Sprite sprite = ppu_sprite(ppu, 0);
    Planes planes = ppu_sprite_planes(ppu, cartridge, sprite);
    if (!(planes.low | planes.high)) return false;
    for (int x = sprite.x > left ? sprite.x : left; x < sprite.x + 8 && x < right; x++) {
        if (!sprite_pixel(ppu, sprite, planes, x) || (x < EDGE && !(ppu->mask & MASK_BACKGROUND_EDGE))) continue;
        unsigned address = scrolled_right(ppu->address, ((ppu->fine_x + x) >> 3) - ((ppu->fine_x + left) >> 3));
        if (ppu_tile_row(ppu, cartridge, ppu->name_tables[address & 0x7FF])[(ppu->fine_x + x) & 7]) return true;
    }
    return false;
}

static void run_visible_line(Ppu *ppu, const Cartridge *cartridge, int from, int to) {
    if (from <= SCREEN_WIDTH) {
        int left = from - 1, right = to > SCREEN_WIDTH ? SCREEN_WIDTH : to - 1;
        if (has_sprite_zero(ppu) && !(ppu->status & STATUS_SPRITE_ZERO_HIT) && shows_everything(ppu) &&
            sprite_zero_hits(ppu, cartridge, left, right))
            ppu->status |= STATUS_SPRITE_ZERO_HIT;
        if (ppu->mask & MASK_BACKGROUND)
            ppu->address = scrolled_right(ppu->address, ((ppu->fine_x + right) >> 3) - ((ppu->fine_x + left) >> 3));
    }
    if (covers(from, to, DOT_NEXT_ROW) && (ppu->mask & MASK_BACKGROUND)) ppu->address = scrolled_down(ppu->address, 1);
    if (covers(from, to, DOT_COPY_HORIZONTAL) && shows_everything(ppu)) copy_scroll(ppu, HORIZONTAL_BITS);
}

static void run_pre_render_line(Ppu *ppu, int from, int to) {
    if (covers(from, to, 1)) ppu->status = 0;
    if (!shows_everything(ppu)) return;
    if (covers(from, to, DOT_COPY_HORIZONTAL)) copy_scroll(ppu, HORIZONTAL_BITS);
    if (from < DOT_COPY_VERTICAL_END && to > DOT_COPY_VERTICAL) copy_scroll(ppu, VERTICAL_BITS);
}

static int last_dot(const Ppu *ppu) {
    bool short_line = ppu->line == PRE_RENDER_LINE && ppu->odd_pass && shows_everything(ppu);
    return short_line && ppu->dot < DOTS_PER_LINE ? DOTS_PER_LINE - 1 : DOTS_PER_LINE;
}

static void finish_line(Ppu *ppu) {
    if (ppu->line < SCREEN_HEIGHT) {
        /* The CPU notices only sprite zero. But two choices are kept for drawing later: the last of the
         * frame, and that of the bottom line, which nes-py uses for the top line of the next pass. */
        bool kept = ppu->clock + DOTS_PER_LINE > DOTS_PER_FRAME || ppu->line == SCREEN_HEIGHT - 1;
        choose_sprites(ppu, kept ? SPRITE_COUNT : 1);
    }
    ppu->dot = 1;
    ppu->line = ppu->line == PRE_RENDER_LINE ? 0 : (uint16_t)(ppu->line + 1);
    if (ppu->line == PRE_RENDER_LINE) ppu->odd_pass = !ppu->odd_pass;
}

int ppu_skippable_lines(const Ppu *ppu, int32_t clock) {
    if (ppu->dot != 1 || ppu->line >= SCREEN_HEIGHT) return 0;
    return least((clock - ppu->clock) / DOTS_PER_LINE, SCREEN_HEIGHT - ppu->line) - 1;
}

void ppu_skip_lines(Ppu *ppu, int lines) {
    if (ppu->mask & MASK_BACKGROUND) {
        ppu->address = scrolled_down(ppu->address, lines);
        if (ppu->mask & MASK_SPRITES)
            copy_scroll(ppu, HORIZONTAL_BITS);
        else
            ppu->address = scrolled_right(ppu->address, lines * SCREEN_WIDTH / 8);
    }
    ppu->line = (uint16_t)(ppu->line + lines);
    ppu->clock += lines * DOTS_PER_LINE;
}

/* How many lines, from this one on, neither have sprite zero where it could hit nor choose it. */
static int lines_without_hit(const Ppu *ppu) {
    if ((ppu->status & STATUS_SPRITE_ZERO_HIT) || !shows_everything(ppu)) return SCREEN_HEIGHT;
    if (has_sprite_zero(ppu)) return 0;
    int lines_above = ppu_sprite(ppu, 0).y - ppu->line;
    return lines_above > -ppu_sprite_height(ppu) ? lines_above : SCREEN_HEIGHT;
}

/* Skip the lines on which nothing can happen that the CPU would notice. */
static void skip_quiet_lines(Ppu *ppu, int32_t clock) {
    if (ppu->line < SCREEN_HEIGHT) {
        int lines = least(ppu_skippable_lines(ppu, clock), lines_without_hit(ppu));
        if (lines > 0) ppu_skip_lines(ppu, lines);
    } else if (ppu->line > VBLANK_LINE && ppu->line < PRE_RENDER_LINE) {
        int lines = least((clock - ppu->clock) / DOTS_PER_LINE, PRE_RENDER_LINE - 1 - ppu->line);
        ppu->line = (uint16_t)(ppu->line + lines);
        ppu->clock += lines * DOTS_PER_LINE;
    }
}

void ppu_run(Ppu *ppu, const Cartridge *cartridge, int32_t clock) {
    while (ppu->clock < clock) {
        skip_quiet_lines(ppu, clock);
        int32_t dots_left = clock - ppu->clock;
        int from = ppu->dot, end = last_dot(ppu) + 1;
        int to = dots_left < end - from ? from + dots_left : end;

        if (ppu->line < SCREEN_HEIGHT) {
            run_visible_line(ppu, cartridge, from, to);
        } else if (ppu->line == PRE_RENDER_LINE) {
            run_pre_render_line(ppu, from, to);
        } else if (ppu->line == VBLANK_LINE && from == 1) {
            ppu->status |= STATUS_VBLANK;
            ppu->nmi_raised = (ppu->control & CONTROL_NMI) != 0;
        }
        ppu->dot = (uint16_t)to;
        ppu->clock += to - from;
        if (to == end) finish_line(ppu);
    }
}

/* This supposes that a pre-render line on the way is short. */
int32_t ppu_dots_before(const Ppu *ppu, int line, int dot) {
    int32_t dots = (line - ppu->line) * DOTS_PER_LINE + dot - ppu->dot;
    return dots >= 0 ? dots : dots + (PRE_RENDER_LINE + 1) * DOTS_PER_LINE - 1;
}

int32_t ppu_dots_before_vblank(const Ppu *ppu) { return ppu_dots_before(ppu, VBLANK_LINE, 1); }

static int32_t dots_before_sprite_zero(const Ppu *ppu) {
    Sprite sprite = ppu_sprite(ppu, 0);
    if (ppu->line >= SCREEN_HEIGHT) return ppu_dots_before(ppu, 0, 1);
    if (has_sprite_zero(ppu) && ppu->dot <= sprite.x + 8) return ppu->dot > sprite.x ? 0 : sprite.x + 1 - ppu->dot;
    return ppu_dots_before(ppu, (sprite.y > ppu->line ? sprite.y : ppu->line) + 1, sprite.x + 1);
}

int32_t ppu_dots_before_status_change(const Ppu *ppu) {
    int32_t until_set = ppu_dots_before_vblank(ppu), until_cleared = ppu_dots_before(ppu, PRE_RENDER_LINE, 1);
    int32_t dots = until_set < until_cleared ? until_set : until_cleared;
    if (ppu->status & STATUS_SPRITE_ZERO_HIT) return dots;
    int32_t until_hit = dots_before_sprite_zero(ppu);
    return until_hit < dots ? until_hit : dots;
}

/* ---- Ports ---- */

static unsigned name_table_index(unsigned address) {
    return address < LAST_NAME_TABLE ? address & 0x7FF : 0x400 | (address & 0x3FF);
}

static uint8_t read_memory(const Ppu *ppu, const Cartridge *cartridge, unsigned address) {
    if (address < NAME_TABLES) return cartridge->patterns[address];
    if (address < PALETTE) return ppu->name_tables[name_table_index(address)];
    return address < MEMORY_END ? ppu->palette[address & 0x1F] : 0;
}

static void write_memory(Ppu *ppu, unsigned address, uint8_t value) {
    if (address < NAME_TABLES || address >= MEMORY_END) return;
    if (address < PALETTE)
        ppu->name_tables[name_table_index(address)] = value;
    else
        ppu->palette[address == 0x3F10 ? 0 : address & 0x1F] = value;
}

static void step_address(Ppu *ppu) {
    ppu->address = (uint16_t)(ppu->address + (ppu->control & CONTROL_STEP_DOWN ? 32 : 1));
}

static void set_next_address(Ppu *ppu, unsigned bits, unsigned value) {
    ppu->next_address = (uint16_t)((ppu->next_address & ~bits) | value);
}

uint8_t ppu_read(Ppu *ppu, const Cartridge *cartridge, unsigned port) {
    uint8_t value = 0;
    if (port == PPU_STATUS) {
        value = ppu->status;
        ppu->status &= (uint8_t)~STATUS_VBLANK;
        ppu->second_write = false;
    } else if (port == PPU_OAM_DATA) {
        value = ppu->oam[ppu->oam_address];
    } else if (port == PPU_DATA) {
        uint8_t fetched = read_memory(ppu, cartridge, ppu->address);
        step_address(ppu);
        if (ppu->address > PALETTE) return fetched;
        value = ppu->read_buffer;
        ppu->read_buffer = fetched;
    }
    return value;
}

void ppu_write(Ppu *ppu, unsigned port, uint8_t value) {
    switch (port) {
    case PPU_CONTROL:
        ppu->control = value;
        set_next_address(ppu, 0x0C00, (value & 3u) << 10);
        break;
    case PPU_MASK: ppu->mask = value; break;
    case PPU_OAM_ADDRESS: ppu->oam_address = value; break;
    case PPU_OAM_DATA: ppu->oam[ppu->oam_address++] = value; break;
    case PPU_SCROLL:
        if (ppu->second_write) {
            set_next_address(ppu, FINE_Y_BITS | COARSE_Y_BITS, (value & 7u) << 12 | (value & 0xF8u) << 2);
        } else {
            set_next_address(ppu, 0x001F, value >> 3u);
            ppu->fine_x = value & 7;
        }
        ppu->second_write = !ppu->second_write;
        break;
    case PPU_ADDRESS:
        if (ppu->second_write) {
            set_next_address(ppu, 0x00FF, value);
            ppu->address = ppu->next_address;
        } else {
            set_next_address(ppu, 0xFF00, (value & 0x3Fu) << 8);
        }
        ppu->second_write = !ppu->second_write;
        break;
    case PPU_DATA:
        write_memory(ppu, ppu->address, value);
        step_address(ppu);
        break;
    default: break;
    }
}

void ppu_load_oam(Ppu *ppu, const uint8_t page[256]) {
    size_t before_wrap = sizeof ppu->oam - ppu->oam_address;
    memcpy(ppu->oam + ppu->oam_address, page, before_wrap);
    memcpy(ppu->oam, page + before_wrap, ppu->oam_address);
}
