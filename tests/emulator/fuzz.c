/* Random play, then damaged snapshots. scripts/check-sanitizers builds and runs this. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "view.h"

enum { START = 0x08, RUN_RIGHT = 0x82, WORLD = 0x075F, STAGE = 0x075C, AREA = 0x0760, GAME_MODE = 0x0770 };
enum { MARIO_COLOUR = 0x18 };

static uint64_t state = 1;
static uint32_t digest;
static uint8_t shades[COLOUR_COUNT];

static unsigned below(size_t limit) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (unsigned)((state >> 33) % limit);
}

static int32_t any_offset(void) { return (int32_t)below(600) - 300; }

/* A grid must give the same samples the fast way and the general way. */
static void sample(const Console *console, const Cartridge *cartridge, Canvas *canvas, View view) {
    enum { SIDE = 4, PIXELS = SIDE * SIDE };
    Point offsets[PIXELS][SAMPLES_PER_PIXEL], steps[2 * SIDE];
    for (int i = 0; i < 2 * SIDE; i++) steps[i].x = any_offset(), steps[i].y = any_offset() / 4;
    for (int pixel = 0; pixel < PIXELS; pixel++)
        for (int i = 0; i < SAMPLES_PER_PIXEL; i++)
            offsets[pixel][i] = (Point){steps[pixel % SIDE * 2 + i % 2].x, steps[pixel / SIDE * 2 + i / 2].y};

    static Console earlier; /* whichever was sampled last */
    if (!earlier.ports.ppu.dot) earlier = *console;
    uint64_t colours = (uint64_t)below(4) << (below(2) ? MARIO_COLOUR : below(COLOUR_COUNT));
    const Shape corner = {{{0}, {1, 2}, {1, 1, 1, 1, 1, 1, 2}}, 255, 255};
    Sampling sampling = {offsets, SIDE, SIDE, colours, &corner, below(2), {INT32_MAX, INT32_MIN}, true};
    static uint8_t picture[SCREEN_HEIGHT * SCREEN_WIDTH];
    picture[below(sizeof picture)] = (uint8_t)below(256);
    Source now = {console, cartridge, below(8) ? NULL : picture};
    uint8_t ways[2][3 * PIXELS];
    for (int way = 0; way < 2; way++, sampling.is_grid = false) {
        view_sample(now, canvas, view, &sampling, ways[way]);
        view_sample_motion(now, (Source){&earlier, cartridge, NULL}, canvas, view, &sampling, ways[way] + PIXELS);
    }
    if (!sampling_is_grid(&sampling) || memcmp(ways[0], ways[1], sizeof ways[0])) abort();
    for (int pixel = 0; pixel < 3 * PIXELS; pixel++) digest = digest * 31 + ways[0][pixel];
    earlier = *console;
}

static void look(const Console *console, const Cartridge *cartridge, Canvas *canvas) {
    int cell = 1 << below(5), top = (int)below(SCREEN_HEIGHT - 16);
    View view = {shades, top, top + 16 + (int)below((size_t)(SCREEN_HEIGHT - 15 - top))};
    size_t size = (size_t)((view.bottom - view.top) / cell * (SCREEN_WIDTH / cell));
    uint8_t *picture = malloc(size); /* exactly, so that one byte too many is caught */
    view_shrink(console, cartridge, canvas, view, cell, picture);
    for (size_t i = 0; i < size; i += 7) digest = digest * 31 + picture[i] + console->cpu.ram[i % RAM_SIZE];
    free(picture);
    if (below(4) == 0) sample(console, cartridge, canvas, view);
}

static void run_and_draw(Console *console, const Cartridge *cartridge, Canvas *canvas, unsigned buttons) {
    console_run_frame(console, cartridge, (uint8_t)buttons, below(2));
    look(console, cartridge, canvas);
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
    Console *playing = calloc(1, sizeof *playing), *damaged = calloc(1, sizeof *damaged);
    Canvas *canvas = calloc(2, sizeof *canvas);
    if (!rom || !cartridge_load(cartridge, image, fread(image, 1, sizeof image, rom))) return 2;
    memcpy(playing->ports.window, &cartridge->program.rom[WINDOW_START - PROGRAM_START], WINDOW_SIZE);
    playing->ports.wants_sound = damaged->ports.wants_sound = true;
    for (int colour = 0; colour < COLOUR_COUNT; colour++) shades[colour] = (uint8_t)(colour * 4);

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
            look(damaged, cartridge, canvas);
            for (int i = 0; i < 2; i++) run_and_draw(damaged, cartridge, canvas, below(256));
        }
        free(snapshot);
    }
    printf("%d frames played; %d of %d damaged snapshots loaded and ran; digest %08x\n", rounds, accepted, rounds, digest);
    fclose(rom);
    free(cartridge), free(playing), free(damaged), free(canvas);
    return accepted == 0 || accepted == rounds; /* either would mean that the fuzz tests nothing */
}
