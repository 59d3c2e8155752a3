/* The ROM's code, decoded once into the form that the interpreter runs. */
#ifndef PROGRAM_H
#define PROGRAM_H

#include <stdbool.h>
#include <stdint.h>

#include "addresses.h"

/* Where an instruction reads. A constant is read from a table of the numbers 0 to 255,
 * so that LDA #1, LDA $01 and LDA $8001 can share a handler. */
enum { SPACE_RAM, SPACE_ROM, SPACE_CONSTANTS, SPACE_COUNT };

typedef struct {
    uint16_t handler; /* for the longest sequence that starts here; see handlers.h */
    uint16_t operand; /* a place in `space`, an address on the bus, or the index of a jump's target */
    union {
        uint16_t wrap;           /* the bits that an indexed place keeps */
        uint16_t taken_cycles;   /* of a branch */
        uint16_t return_address; /* of JSR and BRK, as it is pushed */
    };
    uint8_t space, cycles;
} Instruction;

/* What is seldom needed stays out of Instruction, to leave room in the cache. */
typedef struct {
    uint16_t address;
    uint16_t handler; /* for this instruction alone */
} Origin;

enum { INSTRUCTION_CAPACITY = 0x10000, OUTSIDE_ROM = 0 };

typedef struct {
    uint8_t rom[PROGRAM_SIZE], constants[256];
    /* In the order that they run, unless one jumps. The one at index OUTSIDE_ROM halts. */
    Instruction instructions[INSTRUCTION_CAPACITY];
    Origin origins[INSTRUCTION_CAPACITY];
    uint16_t index_at[ADDRESS_COUNT];
    unsigned count;
} Program;

/* False if the instructions do not fit, which only a contrived ROM brings about. */
bool program_decode(Program *program, const uint8_t rom[PROGRAM_SIZE]);

#endif
