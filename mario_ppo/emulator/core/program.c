#include "program.h"

#include <string.h>

#include "handlers.h"
#include "opcodes.h"

typedef struct {
    uint16_t operation;
    uint8_t mode, cycles;
    uint8_t length; /* 0 marks an undocumented opcode */
} Encoding;

#define ENCODING(code, operation, mode, cycles) [code] = {operation, MODE_##mode, cycles, LENGTH_##mode},
static const Encoding ENCODINGS[256] = {OPCODES(ENCODING)};

/* ---- One instruction ---- */

/* These two rely on the order in handlers.h. */
static bool only_reads(unsigned operation) { return operation < STA; }

static bool is_branch(unsigned handler) { return handler >= BPL && handler <= BEQ; }

static bool always_jumps(unsigned handler) { return handler == JMP || handler == JSR; }

static Instruction reaching(Encoding encoding, Way way, unsigned space, unsigned place, unsigned wrap) {
    return (Instruction){(uint16_t)(encoding.operation + way), (uint16_t)place, {(uint16_t)wrap}, (uint8_t)space,
                         encoding.cycles};
}

static Instruction decode_absolute(Encoding encoding, Way way, Way way_on_bus, unsigned first) {
    unsigned last = way == WAY_FIXED ? first : first + 0xFF;
    if (last < RAM_MIRRORS_END) return reaching(encoding, way, SPACE_RAM, first % RAM_SIZE, RAM_SIZE - 1);
    bool in_window = last >= WINDOW_START && first < WINDOW_START + WINDOW_SIZE;
    if (only_reads(encoding.operation) && first >= PROGRAM_START && last < ADDRESS_COUNT && !in_window)
        return reaching(encoding, way, SPACE_ROM, first - PROGRAM_START, PROGRAM_SIZE - 1);
    return reaching(encoding, way_on_bus, 0, first, 0);
}

/* A jump's operand is still an address here. `next` is the address of the next instruction. */
static Instruction decode(Encoding encoding, unsigned operand, unsigned next) {
    Instruction instruction = reaching(encoding, WAY_FIXED, SPACE_RAM, operand, 0);
    switch (encoding.mode) {
    case MODE_IMM: return reaching(encoding, WAY_FIXED, SPACE_CONSTANTS, operand, 0);
    case MODE_ZPX: return reaching(encoding, WAY_PLUS_X, SPACE_RAM, operand, 0xFF);
    case MODE_ZPY: return reaching(encoding, WAY_PLUS_Y, SPACE_RAM, operand, 0xFF);
    case MODE_ABS: return decode_absolute(encoding, WAY_FIXED, WAY_BUS, operand);
    case MODE_ABX: return decode_absolute(encoding, WAY_PLUS_X, WAY_BUS_X, operand);
    case MODE_ABY: return decode_absolute(encoding, WAY_PLUS_Y, WAY_BUS_Y, operand);
    case MODE_IZX: return reaching(encoding, WAY_IZX, 0, operand, 0);
    case MODE_IZY: return reaching(encoding, WAY_IZY, 0, operand, 0);
    case MODE_REL:
        instruction.operand = (uint16_t)((int)next + (int8_t)operand);
        /* Crossing a page costs nes-py two cycles, not one. */
        instruction.taken_cycles = (next ^ instruction.operand) & 0xFF00 ? 5 : 3;
        return instruction;
    default:
        instruction.return_address = (uint16_t)(encoding.operation == BRK ? next + 1 : next - 1);
        return instruction;
    }
}

/* LDA PPU_STATUS / AND #mask / BEQ or BNE back to the LDA, all within one page. */
static bool is_status_wait(const uint8_t *code, unsigned address) {
    return (address & 0xFF) + STATUS_WAIT_LENGTH <= 0xFF && code[0] == OPCODE_LDA_ABSOLUTE &&
           (code[1] | code[2] << 8) == PPU_PORTS + PPU_STATUS && code[3] == OPCODE_AND_IMMEDIATE &&
           (code[5] == OPCODE_BEQ || code[5] == OPCODE_BNE) && code[6] == 0x100 - STATUS_WAIT_LENGTH;
}

/* 0 if nothing can run there. The game never runs code from RAM, so only the ROM is decoded. */
static unsigned length_at(const Program *program, unsigned address) {
    unsigned length = address < PROGRAM_START ? 0 : ENCODINGS[program->rom[address - PROGRAM_START]].length;
    return address + length < ADDRESS_COUNT ? length : 0;
}

static Instruction instruction_at(const Program *program, unsigned address) {
    unsigned length = length_at(program, address);
    if (length == 0) return (Instruction){.handler = HALT};

    const uint8_t *code = &program->rom[address - PROGRAM_START];
    unsigned operand = length == 3 ? code[1] | (unsigned)code[2] << 8 : code[1];
    Instruction instruction = decode(ENCODINGS[code[0]], operand, address + length);
    if (instruction.handler == JMP && operand == address) instruction.handler = SPIN;
    if (is_status_wait(code, address)) {
        instruction.handler = code[5] == OPCODE_BEQ ? WAIT_SET : WAIT_CLEAR;
        instruction.operand = code[4];
    }
    return instruction;
}

/* ---- Their order. Nothing tells code from data, so every address of the ROM is decoded. ---- */

static void append(Program *program, unsigned address, Instruction instruction) {
    if (program->count == INSTRUCTION_CAPACITY) return;
    program->origins[program->count] = (Origin){(uint16_t)address, instruction.handler};
    program->instructions[program->count++] = instruction;
}

/* The index of the instruction at `address`. If it is new, it is appended, and so are those that follow it. */
static uint16_t lay_out(Program *program, unsigned address) {
    if (program->index_at[address]) return program->index_at[address];
    for (unsigned at = address, length = 1; length; at += length) {
        if (program->index_at[at]) { /* the rest is laid out already, so a free jump leads there */
            append(program, at, (Instruction){.handler = JMP, .operand = (uint16_t)at});
            break;
        }
        program->index_at[at] = (uint16_t)program->count;
        append(program, at, instruction_at(program, at));
        length = length_at(program, at);
    }
    return program->index_at[address];
}

/* ---- Sequences ---- */

typedef struct {
    uint16_t handler, length, steps[LONGEST_SEQUENCE];
} Sequence;

#define PAIR(a, b) {a##_##b, 2, {a, b}},
#define TRIPLE(a, b, c) {a##_##b##_##c, 3, {a, b, c}},
#define QUADRUPLE(a, b, c, d) {a##_##b##_##c##_##d, 4, {a, b, c, d}},
static const Sequence LONGEST_FIRST[] = {QUADRUPLES(QUADRUPLE) TRIPLES(TRIPLE) PAIRS(PAIR)};

static bool starts_at(const Program *program, unsigned index, const Sequence *sequence) {
    for (int i = 0; i < sequence->length; i++) {
        if (program->origins[index].handler != sequence->steps[i]) return false;
        index = always_jumps(sequence->steps[i]) ? program->instructions[index].operand : index + 1;
    }
    return true;
}

static uint16_t best_handler(const Program *program, unsigned index) {
    for (size_t i = 0; i < sizeof LONGEST_FIRST / sizeof *LONGEST_FIRST; i++)
        if (starts_at(program, index, &LONGEST_FIRST[i])) return LONGEST_FIRST[i].handler;
    return program->origins[index].handler;
}

bool program_decode(Program *program, const uint8_t rom[PROGRAM_SIZE]) {
    memset(program, 0, sizeof *program);
    memcpy(program->rom, rom, PROGRAM_SIZE);
    for (int number = 0; number < 256; number++) program->constants[number] = (uint8_t)number;

    append(program, 0, (Instruction){.handler = HALT}); /* at OUTSIDE_ROM */
    for (unsigned address = PROGRAM_START; address < ADDRESS_COUNT; address++) lay_out(program, address);
    for (unsigned index = 0; index < program->count; index++) {
        Instruction *instruction = &program->instructions[index];
        if (is_branch(instruction->handler) || always_jumps(instruction->handler))
            instruction->operand = lay_out(program, instruction->operand);
    }
    if (program->count == INSTRUCTION_CAPACITY) return false;
    for (unsigned index = 0; index < program->count; index++)
        program->instructions[index].handler = best_handler(program, index);
    return true;
}
