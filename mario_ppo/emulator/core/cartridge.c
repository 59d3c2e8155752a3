#include "cartridge.h"

#include <string.h>

#include "opcodes.h"

enum { HEADER_SIZE = 16 };

typedef struct {
    uint8_t length; /* 0 marks an undocumented opcode */
    uint8_t reach;  /* see opcodes.h */
} Encoding;

#define ENCODING(code, operation, mode, cycles) [code] = {LENGTH_##mode, REACH_##mode},
static const Encoding ENCODINGS[256] = {OPCODES(ENCODING)};

static bool is_branch(unsigned opcode) { return (opcode & 0x1F) == 0x10; }

static bool stays_in_ram(Encoding encoding, unsigned operand) {
    return (encoding.reach == REACHES_OPERAND && operand < RAM_SIZE) ||
           (encoding.reach == REACHES_INDEXED && operand + 0xFF < RAM_SIZE);
}

/* LDA PPU_STATUS / AND #mask / BEQ or BNE back to the LDA, all within one page. */
static bool is_status_wait(const uint8_t *code, unsigned address) {
    return code[0] == OPCODE_LDA_ABSOLUTE && (code[1] | code[2] << 8) == PPU_PORTS + PPU_STATUS &&
           code[3] == OPCODE_AND_IMMEDIATE && (code[5] == OPCODE_BEQ || code[5] == OPCODE_BNE) &&
           code[6] == 0x100 - STATUS_WAIT_LENGTH && (address & 0xFF) + STATUS_WAIT_LENGTH <= 0xFF;
}

static Instruction decode(const uint8_t *program, unsigned address) {
    uint8_t code[STATUS_WAIT_LENGTH] = {0};
    size_t available = 0x10000 - address;
    memcpy(code, program + (address - PROGRAM_START), available < sizeof code ? available : sizeof code);

    Encoding encoding = ENCODINGS[code[0]];
    uint16_t operand = (uint16_t)(encoding.length == 3 ? code[1] | code[2] << 8 : code[1]);
    /* Halting at the end of the ROM keeps the program counter within the table. */
    if (encoding.length == 0 || encoding.length >= available) return (Instruction){HANDLER_HALT, 0};
    if (is_branch(code[0])) return (Instruction){code[0], (uint16_t)((int)address + 2 + (int8_t)code[1])};
    if (code[0] == OPCODE_JMP_ABSOLUTE && operand == address) return (Instruction){HANDLER_SPIN, 0};
    if (is_status_wait(code, address))
        return (Instruction){code[5] == OPCODE_BEQ ? HANDLER_WAIT_SET : HANDLER_WAIT_CLEAR, code[4]};
    if (stays_in_ram(encoding, operand)) return (Instruction){(uint16_t)(HANDLER_IN_RAM + code[0]), operand};
    return (Instruction){code[0], operand};
}

static void decode_tiles(Cartridge *cartridge) {
    for (int tile = 0; tile < TILE_COUNT; tile++)
        for (int row = 0; row < 8; row++) {
            const uint8_t *planes = &cartridge->patterns[tile * 16 + row];
            for (int column = 0; column < 8; column++)
                cartridge->tile_pixels[tile][row][column] = pattern_pixel(planes[0], planes[8], column);
        }
}

bool cartridge_load(Cartridge *cartridge, const uint8_t *image, size_t size) {
    /* Two program banks, one pattern bank, vertical mirroring, mapper 0. */
    static const uint8_t HEADER[] = {'N', 'E', 'S', 0x1A, 2, 1, 1, 0};
    if (size < HEADER_SIZE + PROGRAM_SIZE + PATTERN_SIZE || memcmp(image, HEADER, sizeof HEADER)) return false;

    memcpy(cartridge->program, image + HEADER_SIZE, PROGRAM_SIZE);
    memcpy(cartridge->patterns, image + HEADER_SIZE + PROGRAM_SIZE, PATTERN_SIZE);
    decode_tiles(cartridge);
    /* The game never runs code from RAM, so only the ROM is decoded. */
    for (unsigned address = 0; address < 0x10000; address++)
        cartridge->instructions[address] =
            address < PROGRAM_START ? (Instruction){HANDLER_HALT, 0} : decode(cartridge->program, address);
    return true;
}
