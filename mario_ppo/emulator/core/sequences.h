/* Common sequences of operations. Each gets a handler of its own, because the jump from one handler to the
 * next costs more than most operations do.
 *
 * They match any operands at any address, and change only the speed. These are the ones that saved the most
 * jumps in random play; together they save over half. A branch that is taken leaves its sequence, and JSR
 * and JMP go on at their targets. RTS can only come last. A write to the bus cannot take part, as it may stall.
 */
#ifndef SEQUENCES_H
#define SEQUENCES_H

enum { LONGEST_SEQUENCE = 4 };

#define PAIRS(X) \
    X(ADC, AND)       X(AND, BEQ)       X(AND, BNE)       X(ASL_A, ASL_A)   X(ASL_A, BCC)     X(BCC, LDY_X)     \
    X(BMI, LDA_X)     X(CLC, ADC)       X(CLC, ADC_Y)     X(CMP, BCC)       X(CMP, BCS)       X(CMP, BEQ)       \
    X(CMP, BMI)       X(CMP, BNE)       X(CMP, BPL)       X(CMP, RTS)       X(CPX, BCC)       X(CPX, BNE)       \
    X(CPY, BCC)       X(CPY, BCS)       X(CPY, BNE)       X(DEC, BNE)       X(DEX, BNE)       X(DEX, BPL)       \
    X(DEY, BNE)       X(INX, INY)       X(INY, LDA_IZY)   X(INY, STY)       X(JMP, AND)       X(JMP, LDA)       \
    X(JMP, LDX)       X(JMP, STA)       X(JSR, JSR)       X(JSR, LDA)       X(JSR, LDA_X)     X(JSR, LDX)       \
    X(JSR, LDY)       X(LDA, AND)       X(LDA, BCC)       X(LDA, BEQ)       X(LDA, BNE)       X(LDA, CMP_X)     \
    X(LDA, JSR)       X(LDA, ORA)       X(LDA, STA)       X(LDA, STA_X)     X(LDA_IZY, STA_X) X(LDA_X, AND)     \
    X(LDA_X, BEQ)     X(LDA_X, BNE)     X(LDA_X, LDY)     X(LDA_Y, ORA)     X(LDA_Y, STA)     X(LDA_Y, STA_X)   \
    X(LDX, LDA)       X(LDX, LDY)       X(LDX, LDY_X)     X(LDX, RTS)       X(LDY, BEQ)       X(LDY, BNE)       \
    X(LDY, INY)       X(LDY, JMP)       X(LDY, JSR)       X(LDY, LDA_IZY)   X(LDY, LDA_X)     X(LDY, STY)       \
    X(LSR, LSR)       X(LSR_A, LSR_A)   X(LSR_A, ORA)     X(ORA, BNE)       X(ORA, STA_Y)     X(PHA, BCC)       \
    X(PHA, TAY)       X(PLA, LSR_A)     X(ROR_X, INX)     X(SBC, BMI)       X(SEC, SBC)       X(STA, AND)       \
    X(STA, JSR)       X(STA, LDA)       X(STA, LDA_X)     X(STA, LDA_Y)     X(STA, LDY)       X(STA, LDY_X)     \
    X(STA, PLA)       X(STA, RTS)       X(STA, STY)       X(STA_X, RTS)     X(STA_Y, RTS)     X(STY, LDA)       \
    X(TAX, LDY)

#define TRIPLES(X) \
    X(ADC, TAY, LDX)       X(AND, CLC, ADC_Y)     X(AND, CMP, BEQ)       X(AND, EOR, ASL_A)     \
    X(AND, JMP, BNE)       X(AND, SEC, SBC)       X(AND, STA_X, BNE)     X(ASL_A, BCS, INY)     \
    X(ASL_A, ROL_A, ROL_A) X(ASL_A, TAY, PLA)     X(BCC, LDA_Y, BMI)     X(BCS, INY, LDA_IZY)   \
    X(BCS, PHA, JSR)       X(BEQ, CPY, BNE)       X(CLC, ADC, STA_X)     X(CLC, ADC, STA_Y)     \
    X(CLC, ADC, TAX)       X(CLC, ADC_X, TAY)     X(CLC, ADC_Y, BCC)     X(CMP, LDA_X, SBC)     \
    X(CMP_X, BCC, BEQ)     X(CPX, BEQ, LDA_Y)     X(DEC, BNE, RTS)       X(DEX, BPL, RTS)       \
    X(DEX, DEX, DEX)       X(DEY, BPL, BCC)       X(DEY, BPL, RTS)       X(DEY, LDA_IZY, AND)   \
    X(EOR, CLC, BEQ)       X(INC, INC, LDX)       X(INX, CPX, BCC)       X(INX, CPX, BEQ)       \
    X(INX, CPX, BNE)       X(INX, INX, RTS)       X(INY, CPY, BCC)       X(INY, JMP, LDA)       \
    X(INY, LDA_IZY, STA_X) X(JMP, JSR, PHA)       X(JMP, LDA, BEQ)       X(JMP, STX, LDY)       \
    X(JSR, LDA, BEQ)       X(JSR, LDA, BNE)       X(JSR, LDA, JMP)       X(JSR, LDA_X, BEQ)     \
    X(JSR, LDA_X, STA_Y)   X(JSR, LDX, STX)       X(JSR, LDY, BEQ)       X(JSR, LDY, STY)       \
    X(JSR, PHA, JMP)       X(JSR, STX, LDY)       X(LDA, AND, BEQ)       X(LDA, AND, BNE)       \
    X(LDA, AND, STA)       X(LDA, BNE, LDA)       X(LDA, CLC, ADC)       X(LDA, CMP, BCC)       \
    X(LDA, CMP, BCS)       X(LDA, CMP, BEQ)       X(LDA, CMP, BNE)       X(LDA, CMP_X, BNE)     \
    X(LDA, JSR, STA)       X(LDA, LDY_X, CPY)     X(LDA, LSR, BCC)       X(LDA, LSR, BCS)       \
    X(LDA, LSR_A, BCS)     X(LDA, ORA, STA_Y)     X(LDA, ROL_A, PHA)     X(LDA, SBC_X, BCC)     \
    X(LDA, STA, LDA)       X(LDA, STA, LDX)       X(LDA, STA, STA)       X(LDA_IZY, AND, STA_X) \
    X(LDA_X, ADC, STA_X)   X(LDA_X, ASL_A, ASL_A) X(LDA_X, ASL_A, BCS)   X(LDA_X, CMP, BEQ)     \
    X(LDA_X, CMP, BNE)     X(LDA_X, SBC_Y, DEX)   X(LDA_X, SEC, SBC)     X(LDA_X, STA, LDA_X)   \
    X(LDA_X, STA_Y, INX)   X(LDA_Y, BIT, BEQ)     X(LDA_Y, CLC, ADC_X)   X(LDA_Y, CMP_X, BCS)   \
    X(LDA_Y, ORA, STA_Y)   X(LDA_Y, SEC, SBC_X)   X(LDX, CMP, BNE)       X(LDX, DEC, BPL)       \
    X(LDX, JSR, STX)       X(LDX, LDA, LDY_X)     X(LDX, PHA, STY)       X(LDX_Y, CMP, BMI)     \
    X(LDX_Y, CMP, BPL)     X(LDY, CPY, BNE)       X(LDY, JMP, STX)       X(LDY, LDA, BNE)       \
    X(LDY, LDA_IZY, BNE)   X(LDY_X, STY, LDA)     X(LSR_A, BCC, LDA)     X(LSR_A, BCS, JSR)     \
    X(LSR_A, LSR_A, LSR_A) X(LSR_A, ORA, ROR_A)   X(LSR_A, PLA, ROL_A)   X(ORA, BEQ, LDY)       \
    X(ORA, STA, PLA)       X(PHA, ASL_A, BCS)     X(PHA, LDA_BUS_X, STA) X(PLA, BEQ, JMP)       \
    X(PLA, BNE, LDA_X)     X(PLA, CLC, ADC)       X(PLA, LSR_A, BCC)     X(PLA, LSR_A, LSR_A)   \
    X(PLA, STA_X, RTS)     X(PLA, TAY, LDX)       X(STA, INY, LDA_IZY)   X(STA, JMP, LDA)       \
    X(STA, LDA, ADC)       X(STA, LDA, RTS)       X(STA, LDA, SBC_X)     X(STA, LDA_Y, SBC_X)   \
    X(STA, TAY, LDA_IZY)   X(STA_X, DEX, BPL)     X(STA_X, PHA, AND)     X(STA_Y, LDA, STA_Y)   \
    X(STA_Y, STA_Y, STA_Y) X(STX, JSR, LDA_X)     X(STX, LDA_X, AND)     X(STX, LDA_X, BEQ)     \
    X(STX, LDA_X, BNE)     X(STY, ADC_X, STA_X)   X(TAY, DEX, BPL)       X(TAY, LDA, STA_Y)     \
    X(TAY, LDA_Y, BEQ)     X(TXA, ASL_A, ASL_A)   X(TYA, BEQ, DEC)       X(TYA, PHA, JSR)       \
    X(TYA, SEC, SBC)

#define QUADRUPLES(X) \
    X(ASL_A, ASL_A, ASL_A, ASL_A) X(CMP, BEQ, CMP, BEQ)         X(CMP, BEQ, CMP, BNE)         \
    X(CPY, BEQ, CPY, BEQ)         X(INY, INY, INY, INY)         X(JSR, LDA, AND, BEQ)         \
    X(LDA, CLC, ADC, STA)         X(LDA, CLC, ADC_X, STA_Y)     X(LDA_X, AND, BNE, LDA_X)     \
    X(LDA_X, CLC, ADC, STA_X)     X(LDA_X, CLC, ADC_X, STA_X)   X(LDA_X, CMP, BCC, LDY)       \
    X(LDA_Y, STA, LDA_Y, STA)     X(LDX, STX, JSR, LDA_X)       X(LDY, DEY, BNE, LDA)         \
    X(LSR_A, LSR_A, LSR_A, LSR_A) X(SBC, STA, LDA, SBC)         X(STA, LDA, STA, STA)         \
    X(STA, LDA_X, CMP, BNE)       X(TAY, LDA_Y, STA, PLA)       X(TXA, CLC, ADC, TAX)         \
    X(TYA, CLC, ADC, TAY)

#endif
