/* The interpreter. Each row of OPCODES becomes a handler: find the address, do the operation,
 * go to the next handler. Registers live in locals of cpu_run, which is why these are macros. */
#include "cpu.h"

#include "opcodes.h"

/* nes-py keeps the status bits in reverse order, and pushes them so into RAM. */
enum { FLAG_N = 0x01, FLAG_V = 0x02, FLAG_ONE = 0x04, FLAG_D = 0x10, FLAG_I = 0x20, FLAG_Z = 0x40, FLAG_C = 0x80 };
enum { STACK = 0x100, NMI_VECTOR = 0xFFFA, RESET_VECTOR = 0xFFFC, BRK_VECTOR = 0xFFFE };
enum { INTERRUPT_CYCLES = 7, JMP_CYCLES = 3, LDA_ABSOLUTE_CYCLES = 4 };

static uint16_t vector(const Cartridge *cartridge, unsigned address) {
    const uint8_t *bytes = &cartridge->program[address - PROGRAM_START];
    return (uint16_t)(bytes[0] | bytes[1] << 8);
}

void cpu_power_on(Cpu *cpu, const Cartridge *cartridge) {
    *cpu = (Cpu){.pc = vector(cartridge, RESET_VECTOR), .sp = 0xFD, .status = FLAG_ONE | FLAG_D | FLAG_I};
}

void cpu_take_nmi(Cpu *cpu, const Cartridge *cartridge) {
    cpu->status |= FLAG_I;
    cpu->ram[STACK + cpu->sp--] = (uint8_t)(cpu->pc >> 8);
    cpu->ram[STACK + cpu->sp--] = (uint8_t)cpu->pc;
    cpu->ram[STACK + cpu->sp--] = cpu->status;
    cpu->pc = vector(cartridge, NMI_VECTOR);
    cpu->cycle += INTERRUPT_CYCLES;
}

static inline unsigned read_bus(Cpu *cpu, Ports *ports, const Cartridge *cartridge, unsigned address, int32_t cycle) {
    if (address >= PROGRAM_START) return cartridge->program[address - PROGRAM_START];
    if (address < RAM_MIRRORS_END) return cpu->ram[address % RAM_SIZE];
    return ports_read(ports, cartridge, address, cycle);
}

static inline int32_t write_bus(Cpu *cpu, Ports *ports, const Cartridge *cartridge, unsigned address, unsigned value,
                                int32_t cycle) {
    if (address >= RAM_MIRRORS_END) return ports_write(ports, cartridge, cpu->ram, address, (uint8_t)value, cycle);
    cpu->ram[address % RAM_SIZE] = (uint8_t)value;
    return 0;
}

/* The cycles that a loop polling PPU_STATUS can jump over, because each turn would read the same. */
static int32_t idle_polling_cycles(const Ppu *ppu, int32_t cycle, int32_t limit) {
    int32_t quiet = ppu_dots_before_status_change(ppu) / DOTS_PER_CYCLE, allowed = limit - 1 - cycle;
    return (quiet < allowed ? quiet : allowed) / STATUS_WAIT_CYCLES * STATUS_WAIT_CYCLES;
}

/* ---- Flags. N and Z are read off `nz`, the last result; bit 8 sets N even when Z is set. ---- */

#define IS_ZERO (!(nz & 0xFF))
#define IS_NEGATIVE (nz & 0x180)
#define PACKED_STATUS (flags | (IS_NEGATIVE ? FLAG_N : 0u) | (IS_ZERO ? FLAG_Z : 0u) | (carry ? FLAG_C : 0u))
#define UNPACK_STATUS(packed) \
    value = (packed), flags = value & ~(unsigned)(FLAG_N | FLAG_Z | FLAG_C), carry = value >> 7, \
    nz = (value & FLAG_N) << 8 | !(value & FLAG_Z)
#define SET_OVERFLOW(bit7) flags = (flags & ~(unsigned)FLAG_V) | ((bit7) >> 6 & FLAG_V)

/* ---- Addressing modes. Each sets `address`, and says whether it is certain to be in RAM. ---- */

#define POINTER(at) (ram[(at) & 0xFF] | (unsigned)ram[((at) + 1) & 0xFF] << 8)
#define INDEXED(base, index) address = (base), extra = (int32_t)(((address & 0xFF) + index) >> 8), FLAT(address, index)
#define FLAT(base, index) address = ((base) + index) & 0xFFFF

#define ADDRESS_NONE (void)0
#define ADDRESS_IMM immediate = true
#define ADDRESS_REL (void)0
#define ADDRESS_WORD (void)0
#define ADDRESS_ZP in_ram = true, address = operand
#define ADDRESS_ZPX in_ram = true, address = (operand + x) & 0xFF
#define ADDRESS_ZPY in_ram = true, address = (operand + y) & 0xFF
#define ADDRESS_ABS address = operand
#define ADDRESS_ABX INDEXED(operand, x)
#define ADDRESS_ABY INDEXED(operand, y)
#define ADDRESS_IZX address = POINTER(operand + x)
#define ADDRESS_IZY INDEXED(POINTER(operand), y)
#define ADDRESS_ABX_FLAT FLAT(operand, x)
#define ADDRESS_ABY_FLAT FLAT(operand, y)
#define ADDRESS_IZY_FLAT FLAT(POINTER(operand), y)

#define READ (immediate ? operand : in_ram ? ram[address] : read_bus(cpu, ports, cartridge, address, cycle))
#define WRITE(byte) \
    if (in_ram) ram[address] = (uint8_t)(byte); \
    else extra += write_bus(cpu, ports, cartridge, address, byte, cycle)
#define PUSH(byte) ram[STACK + sp] = (uint8_t)(byte), sp = (sp - 1) & 0xFF
#define PULL (sp = (sp + 1) & 0xFF, (unsigned)ram[STACK + sp])
#define PUSH_WORD(word) PUSH((word) >> 8), PUSH(word)
#define PULL_PC pc = PULL, pc |= PULL << 8

/* ---- Operations. `pc` already points at the next instruction. ---- */

#define ADD(addend) \
    value = (addend), nz = a + value + carry, SET_OVERFLOW((a ^ nz) & (value ^ nz)), carry = nz >> 8, a = nz &= 0xFF
#define COMPARE(reg) value = READ, carry = reg >= value, nz = (reg - value) & 0xFF
#define SHIFT_LEFT(input, fill) value = (input), nz = (value << 1 | (fill)) & 0xFF, carry = value >> 7
#define SHIFT_RIGHT(input, fill) value = (input), nz = value >> 1 | (fill) << 7, carry = value & 1
/* Crossing a page costs nes-py two cycles, not one. */
#define BRANCH(condition) \
    if (condition) { \
        cycle += (pc ^ operand) & 0xFF00 ? 5 : 3; \
        pc = operand; \
        NEXT; \
    }

#define DO_LDA a = nz = READ
#define DO_LDX x = nz = READ
#define DO_LDY y = nz = READ
#define DO_STA WRITE(a)
#define DO_STX WRITE(x)
#define DO_STY WRITE(y)
#define DO_ORA nz = a |= READ
#define DO_AND nz = a &= READ
#define DO_EOR nz = a ^= READ
#define DO_ADC ADD(READ)
#define DO_SBC ADD(READ ^ 0xFF)
#define DO_CMP COMPARE(a)
#define DO_CPX COMPARE(x)
#define DO_CPY COMPARE(y)
#define DO_BIT value = READ, nz = (value & 0x80) << 1 | ((a & value) != 0), SET_OVERFLOW(value << 1)
#define DO_ASL SHIFT_LEFT(READ, 0u); WRITE(nz)
#define DO_ROL SHIFT_LEFT(READ, carry); WRITE(nz)
#define DO_LSR SHIFT_RIGHT(READ, 0u); WRITE(nz)
#define DO_ROR SHIFT_RIGHT(READ, carry); WRITE(nz)
#define DO_INC nz = (READ + 1) & 0xFF; WRITE(nz)
#define DO_DEC nz = (READ - 1) & 0xFF; WRITE(nz)
#define DO_ASL_A SHIFT_LEFT(a, 0u), a = nz
#define DO_ROL_A SHIFT_LEFT(a, carry), a = nz
#define DO_LSR_A SHIFT_RIGHT(a, 0u), a = nz
#define DO_ROR_A SHIFT_RIGHT(a, carry), a = nz
#define DO_INX x = nz = (x + 1) & 0xFF
#define DO_DEX x = nz = (x - 1) & 0xFF
#define DO_INY y = nz = (y + 1) & 0xFF
#define DO_DEY y = nz = (y - 1) & 0xFF
#define DO_TAX x = nz = a
#define DO_TXA a = nz = x
#define DO_TAY y = nz = a
#define DO_TYA a = nz = y
#define DO_TSX x = nz = sp
#define DO_TXS sp = x
#define DO_PHA PUSH(a)
#define DO_PLA a = nz = PULL
#define DO_PHP PUSH(PACKED_STATUS)
#define DO_PLP UNPACK_STATUS(PULL)
#define DO_BPL BRANCH(!IS_NEGATIVE)
#define DO_BMI BRANCH(IS_NEGATIVE)
#define DO_BVC BRANCH(!(flags & FLAG_V))
#define DO_BVS BRANCH(flags & FLAG_V)
#define DO_BCC BRANCH(!carry)
#define DO_BCS BRANCH(carry)
#define DO_BNE BRANCH(!IS_ZERO)
#define DO_BEQ BRANCH(IS_ZERO)
#define DO_JMP pc = operand
#define DO_JMP_VIA /* the pointer wraps within its page */ \
    pc = read_bus(cpu, ports, cartridge, operand, cycle), \
    pc |= read_bus(cpu, ports, cartridge, (operand & 0xFF00) | ((operand + 1) & 0xFF), cycle) << 8
#define DO_JSR PUSH_WORD(pc - 1), pc = operand
#define DO_RTS PULL_PC, pc = (pc + 1) & 0xFFFF
#define DO_RTI UNPACK_STATUS(PULL), PULL_PC
#define DO_BRK PUSH_WORD(pc + 1), flags |= FLAG_I, PUSH(PACKED_STATUS | FLAG_D), pc = vector(cartridge, BRK_VECTOR)
#define DO_CLC carry = 0
#define DO_SEC carry = 1
#define DO_CLI flags &= ~(unsigned)FLAG_I
#define DO_SEI flags |= FLAG_I
#define DO_CLD flags &= ~(unsigned)FLAG_D
#define DO_SED flags |= FLAG_D
#define DO_CLV flags &= ~(unsigned)FLAG_V
#define DO_NOP (void)0

/* ---- Dispatch. A jump at the end of each handler predicts better than one shared switch. ---- */

#if defined(__GNUC__) && !defined(PLAIN_C)
#define JUMP_TABLE
#define DISPATCH goto *handlers[instructions[pc].handler]
#else
#define DISPATCH goto dispatch
#endif

#define FETCH \
    if (cycle >= limit) goto stop; \
    operand = instructions[pc].operand
#define NEXT FETCH; DISPATCH

/* Processors predict far more conditional branches than indirect jumps, so the commonest
 * instructions are tried first: BNE, BEQ, STA and LDA, CMP, and runs of INY, LSR or ASL. */
#define TRY(expected, label) if (instructions[pc].handler == (expected)) goto label;
#define TRY_COMMON(code, label) \
    if (code == 0xC8 || code == 0x4A || code == 0x0A) { TRY(code, label) } \
    TRY(0xD0, anywhere_0xD0) TRY(0xF0, anywhere_0xF0) TRY(0x85, anywhere_0x85) TRY(0xC9, anywhere_0xC9) \
    TRY(0xA5, anywhere_0xA5) TRY(HANDLER_IN_RAM + 0xAD, in_ram_0xAD)

#define HANDLER(code, label, known_in_ram, operation, mode, cycles) \
    label: { \
        bool in_ram = known_in_ram, immediate = false; \
        unsigned address = 0; \
        int32_t extra = 0; \
        pc += LENGTH_##mode; \
        ADDRESS_##mode; \
        DO_##operation; \
        (void)in_ram, (void)immediate, (void)address; \
        cycle += cycles + extra; \
        FETCH; \
        TRY_COMMON(code, label) \
        DISPATCH; \
    }
#define BOTH_HANDLERS(code, operation, mode, cycles) \
    HANDLER(code, anywhere_##code, false, operation, mode, cycles) \
    HANDLER(code, in_ram_##code, true, operation, mode, cycles)

#ifdef JUMP_TABLE
#define ROUTE(handler, label) [handler] = &&label,
#else
#define ROUTE(handler, label) case handler: goto label;
#endif
#define BOTH_ROUTES(code, operation, mode, cycles) ROUTE(code, anywhere_##code) ROUTE(HANDLER_IN_RAM + code, in_ram_##code)
#define ROUTES \
    OPCODES(BOTH_ROUTES) ROUTE(HANDLER_HALT, halt) ROUTE(HANDLER_SPIN, spin) ROUTE(HANDLER_WAIT_SET, wait_set) \
    ROUTE(HANDLER_WAIT_CLEAR, wait_clear)

#define POLL_STATUS(keeps_waiting) \
    a = nz = ports_read(ports, cartridge, PPU_PORTS + PPU_STATUS, cycle); \
    if ((keeps_waiting) && !(a & STATUS_VBLANK)) cycle += idle_polling_cycles(&ports->ppu, cycle, limit); \
    pc += LENGTH_ABS; \
    cycle += LDA_ABSOLUTE_CYCLES; \
    NEXT

void cpu_run(Cpu *cpu, Ports *ports, const Cartridge *cartridge, int32_t limit) {
    const Instruction *instructions = cartridge->instructions;
    uint8_t *ram = cpu->ram;
    unsigned a = cpu->a, x = cpu->x, y = cpu->y, sp = cpu->sp, pc = cpu->pc;
    unsigned flags, carry, nz, value, operand;
    int32_t cycle = cpu->cycle;
    UNPACK_STATUS(cpu->status);

#ifdef JUMP_TABLE
    static const void *const handlers[HANDLER_COUNT] = {ROUTES};
    NEXT;
#else
    NEXT;
dispatch:
    switch (instructions[pc].handler) { ROUTES }
#endif

    OPCODES(BOTH_HANDLERS)
wait_set:
    POLL_STATUS(!(a & operand));
wait_clear:
    POLL_STATUS(a & operand);
spin:
    cycle += (limit - cycle + JMP_CYCLES - 1) / JMP_CYCLES * JMP_CYCLES;
    goto stop;
halt:
    cycle = limit;
stop:
    cpu->cycle = cycle, cpu->pc = (uint16_t)pc, cpu->status = (uint8_t)PACKED_STATUS;
    cpu->a = (uint8_t)a, cpu->x = (uint8_t)x, cpu->y = (uint8_t)y, cpu->sp = (uint8_t)sp;
}
