/* The interpreter. A handler runs one instruction or a sequence of them, then jumps to the next handler.
 * Registers live in locals of cpu_run, which is why these are macros. */
#include "cpu.h"

#include "handlers.h"

/* nes-py keeps the status bits in reverse order, and pushes them so into RAM. */
enum { FLAG_N = 0x01, FLAG_V = 0x02, FLAG_ONE = 0x04, FLAG_D = 0x10, FLAG_I = 0x20, FLAG_Z = 0x40, FLAG_C = 0x80 };
enum { STACK = 0x100, NMI_VECTOR = 0xFFFA, RESET_VECTOR = 0xFFFC, BRK_VECTOR = 0xFFFE };
enum { INTERRUPT_CYCLES = 7, JMP_CYCLES = 3 };
enum { MOST_CYCLES = 8 }; /* that an instruction in a sequence can take */

static uint16_t vector(const Cartridge *cartridge, unsigned address) {
    const uint8_t *bytes = &cartridge->program.rom[address - PROGRAM_START];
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
    if (address < RAM_MIRRORS_END) return cpu->ram[address % RAM_SIZE];
    if (address - WINDOW_START < WINDOW_SIZE) return ports->window[address - WINDOW_START];
    if (address >= PROGRAM_START) return cartridge->program.rom[address - PROGRAM_START];
    return ports_read(ports, cartridge, address, cycle);
}

static inline int32_t write_bus(Cpu *cpu, Ports *ports, const Cartridge *cartridge, unsigned address, uint8_t byte,
                                int32_t cycle) {
    if (address >= RAM_MIRRORS_END) return ports_write(ports, cartridge, cpu->ram, address, byte, cycle);
    cpu->ram[address % RAM_SIZE] = byte;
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

/* ---- The ways to find a byte. Each moves `place` on from the instruction's operand. ---- */

#define POINTER(at) (ram[(at) & 0xFF] | (unsigned)ram[((at) + 1) & 0xFF] << 8)
#define INDEX(index, wrap) value = place, place = (place + index) & (wrap), crossed_page = (place ^ value) >> 8 & 1

#define FIND_FIXED (void)0
#define FIND_PLUS_X INDEX(x, current->wrap)
#define FIND_PLUS_Y INDEX(y, current->wrap)
#define FIND_BUS on_bus = true
#define FIND_BUS_X on_bus = true, INDEX(x, 0xFFFF)
#define FIND_BUS_Y on_bus = true, INDEX(y, 0xFFFF)
#define FIND_IZX on_bus = true, place = POINTER(place + x)
#define FIND_IZY on_bus = true, place = POINTER(place), INDEX(y, 0xFFFF)

/* Crossing a page costs a cycle, which a plain store has in its count already. */
#define READ_FROM(space) \
    (extra += (int32_t)crossed_page, on_bus ? read_bus(cpu, ports, cartridge, place, cycle) : (space)[place])
#define READ READ_FROM(spaces[current->space])
#define READ_TO_CHANGE READ_FROM(ram)
#define WRITE(byte) \
    if (on_bus) extra += write_bus(cpu, ports, cartridge, place, (uint8_t)(byte), cycle); \
    else ram[place] = (uint8_t)(byte)
#define PUSH(byte) ram[STACK + sp] = (uint8_t)(byte), sp = (sp - 1) & 0xFF
#define PULL (sp = (sp + 1) & 0xFF, (unsigned)ram[STACK + sp])
#define PUSH_RETURN_ADDRESS value = current->return_address, PUSH(value >> 8), PUSH(value)
#define PULL_ADDRESS value = PULL, value |= PULL << 8

/* ---- Operations. `next` already points at the instruction after `current`. ---- */

#define ADD(addend) \
    value = (addend), nz = a + value + carry, SET_OVERFLOW((a ^ nz) & (value ^ nz)), carry = nz >> 8, a = nz &= 0xFF
#define COMPARE(reg) value = READ, carry = reg >= value, nz = (reg - value) & 0xFF
#define SHIFT_LEFT(input, fill) value = (input), nz = (value << 1 | (fill)) & 0xFF, carry = value >> 7
#define SHIFT_RIGHT(input, fill) value = (input), nz = value >> 1 | (fill) << 7, carry = value & 1
#define JUMP next = &program->instructions[current->operand]
#define JUMP_TO(address) cpu->pc = (uint16_t)(address), next = &program->instructions[program->index_at[cpu->pc]]
#define BRANCH(condition) \
    if (condition) { \
        cycle += current->taken_cycles; \
        JUMP; \
        DISPATCH; \
    }
#define POLL_STATUS(keeps_waiting) \
    a = nz = ports_read(ports, cartridge, PPU_PORTS + PPU_STATUS, cycle); \
    if ((keeps_waiting) && !(a & STATUS_VBLANK)) extra = idle_polling_cycles(&ports->ppu, cycle, limit)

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
#define DO_ASL SHIFT_LEFT(READ_TO_CHANGE, 0u); WRITE(nz)
#define DO_ROL SHIFT_LEFT(READ_TO_CHANGE, carry); WRITE(nz)
#define DO_LSR SHIFT_RIGHT(READ_TO_CHANGE, 0u); WRITE(nz)
#define DO_ROR SHIFT_RIGHT(READ_TO_CHANGE, carry); WRITE(nz)
#define DO_INC nz = (READ_TO_CHANGE + 1) & 0xFF; WRITE(nz)
#define DO_DEC nz = (READ_TO_CHANGE - 1) & 0xFF; WRITE(nz)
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
#define DO_JMP JUMP
#define DO_JMP_VIA /* the pointer wraps within its page */ \
    value = read_bus(cpu, ports, cartridge, place, cycle), \
    JUMP_TO(value | read_bus(cpu, ports, cartridge, (place & 0xFF00) | ((place + 1) & 0xFF), cycle) << 8)
#define DO_JSR PUSH_RETURN_ADDRESS, JUMP
#define DO_RTS PULL_ADDRESS, JUMP_TO(value + 1)
#define DO_RTI UNPACK_STATUS(PULL), PULL_ADDRESS, JUMP_TO(value)
#define DO_BRK \
    PUSH_RETURN_ADDRESS, flags |= FLAG_I, PUSH(PACKED_STATUS | FLAG_D), JUMP_TO(vector(cartridge, BRK_VECTOR))
#define DO_CLC carry = 0
#define DO_SEC carry = 1
#define DO_CLI flags &= ~(unsigned)FLAG_I
#define DO_SEI flags |= FLAG_I
#define DO_CLD flags &= ~(unsigned)FLAG_D
#define DO_SED flags |= FLAG_D
#define DO_CLV flags &= ~(unsigned)FLAG_V
#define DO_NOP (void)0
#define DO_HALT next = current, extra = limit - cycle
#define DO_SPIN next = current, extra = (limit - 1 - cycle) / JMP_CYCLES * JMP_CYCLES
#define DO_WAIT_SET POLL_STATUS(!(a & current->operand))
#define DO_WAIT_CLEAR POLL_STATUS(a & current->operand)

/* The further steps that sequences.h uses. */
#define DO_ADC_X FIND_PLUS_X; DO_ADC
#define DO_ADC_Y FIND_PLUS_Y; DO_ADC
#define DO_CMP_X FIND_PLUS_X; DO_CMP
#define DO_LDA_BUS_X FIND_BUS_X; DO_LDA
#define DO_LDA_IZY FIND_IZY; DO_LDA
#define DO_LDA_X FIND_PLUS_X; DO_LDA
#define DO_LDA_Y FIND_PLUS_Y; DO_LDA
#define DO_LDX_Y FIND_PLUS_Y; DO_LDX
#define DO_LDY_X FIND_PLUS_X; DO_LDY
#define DO_ROR_X FIND_PLUS_X; DO_ROR
#define DO_SBC_X FIND_PLUS_X; DO_SBC
#define DO_SBC_Y FIND_PLUS_Y; DO_SBC
#define DO_STA_X FIND_PLUS_X; DO_STA
#define DO_STA_Y FIND_PLUS_Y; DO_STA

/* ---- Dispatch. A jump at the end of each handler predicts better than one shared switch. ---- */

#if defined(__GNUC__) && !defined(PLAIN_C)
#define JUMP_TABLE
#define RUN(chosen) goto *handlers[chosen]
#define ROUTE(name) [name] = &&run_##name,
#else
#define RUN(chosen) handler = (chosen); goto run
#define ROUTE(name) case name: goto run_##name;
#endif

#define DISPATCH \
    if (cycle >= last_safe_cycle) goto near_limit; \
    RUN(next->handler)

/* One instruction. */
#define STEP(action) \
    { \
        const Instruction *current = next++; \
        unsigned place = current->operand, crossed_page = 0; \
        bool on_bus = false; \
        int32_t extra = 0; \
        action; \
        (void)place, (void)crossed_page, (void)on_bus; \
        cycle += current->cycles + extra; \
    }

#define HANDLER_OF_WAY(name, operation, way) run_##name: STEP(FIND_##way; DO_##operation) DISPATCH;
#define HANDLERS_OF_WAYS(operation) WAYS(HANDLER_OF_WAY, operation)
#define HANDLER(operation) run_##operation: STEP(DO_##operation) DISPATCH;
#define HANDLER_OF_2(a, b) run_##a##_##b: STEP(DO_##a) STEP(DO_##b) DISPATCH;
#define HANDLER_OF_3(a, b, c) run_##a##_##b##_##c: STEP(DO_##a) STEP(DO_##b) STEP(DO_##c) DISPATCH;
#define HANDLER_OF_4(a, b, c, d) \
    run_##a##_##b##_##c##_##d: STEP(DO_##a) STEP(DO_##b) STEP(DO_##c) STEP(DO_##d) DISPATCH;

#define ROUTE_OF_WAY(name, operation, way) ROUTE(name)
#define ROUTES_OF_WAYS(operation) WAYS(ROUTE_OF_WAY, operation)
#define ROUTE_OF_2(a, b) ROUTE(a##_##b)
#define ROUTE_OF_3(a, b, c) ROUTE(a##_##b##_##c)
#define ROUTE_OF_4(a, b, c, d) ROUTE(a##_##b##_##c##_##d)
#define ROUTES \
    READING_OPERATIONS(ROUTES_OF_WAYS) WRITING_OPERATIONS(ROUTES_OF_WAYS) OTHER_OPERATIONS(ROUTE) \
    PAIRS(ROUTE_OF_2) TRIPLES(ROUTE_OF_3) QUADRUPLES(ROUTE_OF_4)

void cpu_run(Cpu *cpu, Ports *ports, const Cartridge *cartridge, int32_t limit) {
    const Program *program = &cartridge->program;
    const Instruction *next = &program->instructions[program->index_at[cpu->pc]];
    uint8_t *ram = cpu->ram;
    const uint8_t *const spaces[SPACE_COUNT] = {ram, program->rom, program->constants};
    unsigned a = cpu->a, x = cpu->x, y = cpu->y, sp = cpu->sp;
    unsigned flags, carry, nz, value;
    /* A sequence never looks at the clock, so it may start only well before the limit. */
    int32_t cycle = cpu->cycle, last_safe_cycle = limit - LONGEST_SEQUENCE * MOST_CYCLES;
    UNPACK_STATUS(cpu->status);

#ifdef JUMP_TABLE
    static const void *const handlers[] = {ROUTES};
    DISPATCH;
#else
    unsigned handler;
    DISPATCH;
run:
    switch (handler) { ROUTES }
#endif

    READING_OPERATIONS(HANDLERS_OF_WAYS)
    WRITING_OPERATIONS(HANDLERS_OF_WAYS)
    OTHER_OPERATIONS(HANDLER)
    PAIRS(HANDLER_OF_2)
    TRIPLES(HANDLER_OF_3)
    QUADRUPLES(HANDLER_OF_4)

near_limit:; /* one instruction at a time */
    const Origin *origin = &program->origins[next - program->instructions];
    if (cycle < limit) {
        RUN(origin->handler);
    }
    if (origin != &program->origins[OUTSIDE_ROM]) cpu->pc = origin->address; /* or else JUMP_TO has set it */
    cpu->cycle = cycle, cpu->status = (uint8_t)PACKED_STATUS;
    cpu->a = (uint8_t)a, cpu->x = (uint8_t)x, cpu->y = (uint8_t)y, cpu->sp = (uint8_t)sp;
}
