/* Random play, then damaged snapshots. scripts/check-sanitizers builds and runs this. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "console.h"

enum { START = 0x08, RUN_RIGHT = 0x82, WORLD = 0x075F, STAGE = 0x075C, AREA = 0x0760, GAME_MODE = 0x0770 };

static uint64_t state = 1;
static uint32_t digest;

static unsigned below(size_t limit) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (unsigned)((state >> 33) % limit);
}

static void run_and_draw(Console *console, const Cartridge *cartridge, Canvas *canvas, unsigned buttons) {
    console_run_frame(console, cartridge, (uint8_t)buttons);
    int cell = 1 << below(5);
    canvas->top = (int)below(SCREEN_HEIGHT - 16);
    canvas->bottom = canvas->top + 16 + (int)below((size_t)(SCREEN_HEIGHT - 15 - canvas->top));
    size_t size = (size_t)((canvas->bottom - canvas->top) / cell * (SCREEN_WIDTH / cell));
    uint8_t *picture = malloc(size); /* exactly, so that one byte too many is caught */
    console_draw(console, cartridge, canvas);
    canvas_shrink(canvas, cell, picture);
    Point offsets[SAMPLES_PER_PIXEL], centre = canvas_find(canvas, (int)below(256), (Point){INT32_MAX, INT32_MIN});
    for (int i = 0; i < SAMPLES_PER_PIXEL; i++) offsets[i] = (Point){(int32_t)below(600) - 300, (int32_t)below(600) - 300};
    canvas_sample(canvas, centre, offsets, canvas->shades, 1, picture);
    for (size_t i = 0; i < size; i += 7) digest = digest * 31 + picture[i] + console->cpu.ram[i % RAM_SIZE];
    free(picture);
}

static void damage(uint8_t *snapshot, size_t size) {
    const size_t registers[] = {offsetof(Console, cpu.cycle), offsetof(Console, ports.ppu),
                                offsetof(Console, ports.ppu_before_frame)};
    for (unsigned hits = 1 + below(below(4) ? 6 : 2000); hits > 0; hits--) {
        size_t place = below(2) ? below(size) : registers[below(3)] + below(32);
        snapshot[place % size] = (uint8_t)(below(4) ? below(256) : 255);
    }
}

int main(int count, char **arguments) {
    static uint8_t image[1 << 16];
    FILE *rom = count == 3 ? fopen(arguments[1], "rb") : NULL;
    Cartridge *cartridge = malloc(sizeof *cartridge);
    Console *playing = malloc(sizeof *playing), *damaged = malloc(sizeof *damaged);
    Canvas *canvas = calloc(1, sizeof *canvas);
    if (!rom || !cartridge_load(cartridge, image, fread(image, 1, sizeof image, rom))) return 2;
    for (int colour = 0; colour < COLOUR_COUNT; colour++) canvas->shades[colour] = (uint8_t)(colour * 4);

    int rounds = atoi(arguments[2]), accepted = 0;
    unsigned buttons = 0;
    for (int round = 0; round < rounds; round++) {
        int frame = round % 600, stage = round / 600 % 32;
        if (frame == 0) console_power_on(playing, cartridge);
        if (playing->cpu.ram[GAME_MODE] == 0) {
            playing->cpu.ram[WORLD] = (uint8_t)(stage / 4);
            playing->cpu.ram[STAGE] = playing->cpu.ram[AREA] = (uint8_t)(stage % 4);
            buttons = frame % 2 ? START : 0;
        } else if (frame % 8 == 0 || buttons == START) {
            buttons = (below(256) & ~(unsigned)START) | (below(4) ? RUN_RIGHT : 0);
        }
        run_and_draw(playing, cartridge, canvas, buttons);

        size_t whole = console_snapshot_size(playing), size = below(20) ? whole : 1 + below(whole);
        uint8_t *snapshot = memcpy(malloc(size), playing, size);
        damage(snapshot, size);
        if (console_restore(damaged, snapshot, size)) {
            accepted++;
            console_draw(damaged, cartridge, canvas);
            for (int i = 0; i < 2; i++) run_and_draw(damaged, cartridge, canvas, below(256));
        }
        free(snapshot);
    }
    printf("%d frames played; %d of %d damaged snapshots loaded and ran; digest %08x\n", rounds, accepted, rounds, digest);
    fclose(rom);
    free(cartridge), free(playing), free(damaged), free(canvas);
    return accepted == 0 || accepted == rounds; /* either would mean that the fuzz tests nothing */
}
