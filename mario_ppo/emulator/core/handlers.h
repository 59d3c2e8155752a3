/* The pieces of code that the interpreter has. The decoder gives each instruction one of them. */
#ifndef HANDLERS_H
#define HANDLERS_H

#include "sequences.h"

#define READING_OPERATIONS(X) X(LDA) X(LDX) X(LDY) X(ORA) X(AND) X(EOR) X(ADC) X(SBC) X(CMP) X(CPX) X(CPY) X(BIT)
#define WRITING_OPERATIONS(X) X(STA) X(STX) X(STY) X(ASL) X(ROL) X(LSR) X(ROR) X(INC) X(DEC)
#define OTHER_OPERATIONS(X) \
    X(ASL_A) X(ROL_A) X(LSR_A) X(ROR_A) X(INX) X(DEX) X(INY) X(DEY) X(TAX) X(TXA) X(TAY) X(TYA) X(TSX) X(TXS) \
    X(PHA) X(PLA) X(PHP) X(PLP) X(BPL) X(BMI) X(BVC) X(BVS) X(BCC) X(BCS) X(BNE) X(BEQ) X(JMP) X(JMP_VIA) \
    X(JSR) X(RTS) X(RTI) X(BRK) X(CLC) X(SEC) X(CLI) X(SEI) X(CLD) X(SED) X(CLV) X(NOP) \
    X(HALT)       /* an undocumented opcode, or an address outside the ROM */ \
    X(SPIN)       /* a jump to itself */ \
    X(WAIT_SET)   /* a loop that polls PPU_STATUS until a bit is set */ \
    X(WAIT_CLEAR) /* or until it is clear */

enum { STATUS_WAIT_LENGTH = 7, STATUS_WAIT_CYCLES = 9 };

/* An operation on memory has a handler for each way to find its byte. The first three serve when the decoder
 * can tell that the byte is a constant, in RAM or in ROM. The others ask the bus, since it may be a port. */
#define WAYS(X, operation) \
    X(operation, operation, FIXED) X(operation##_X, operation, PLUS_X) X(operation##_Y, operation, PLUS_Y) \
    X(operation##_BUS, operation, BUS) X(operation##_BUS_X, operation, BUS_X) X(operation##_BUS_Y, operation, BUS_Y) \
    X(operation##_IZX, operation, IZX) X(operation##_IZY, operation, IZY)

#define WAY_NAME(name, operation, way) WAY_##way,
typedef enum { WAYS(WAY_NAME, ANY) } Way;

#define NAME(name) name,
#define NAME_OF_WAY(name, operation, way) name,
#define NAMES_OF_WAYS(operation) WAYS(NAME_OF_WAY, operation)
#define NAME_OF_2(a, b) a##_##b,
#define NAME_OF_3(a, b, c) a##_##b##_##c,
#define NAME_OF_4(a, b, c, d) a##_##b##_##c##_##d,

/* LDA, LDA_X and so on, so that LDA + WAY_PLUS_X is LDA_X. At the end come sequences, such as LDA_STA. */
typedef enum {
    READING_OPERATIONS(NAMES_OF_WAYS) WRITING_OPERATIONS(NAMES_OF_WAYS) OTHER_OPERATIONS(NAME)
    PAIRS(NAME_OF_2) TRIPLES(NAME_OF_3) QUADRUPLES(NAME_OF_4)
} Handler;

#endif
