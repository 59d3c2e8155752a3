/* The few operations that differ between processors: AVX2, the compiler's own vectors (NEON on ARM), or plain C. */
#ifndef VECTOR_H
#define VECTOR_H

#include <stdint.h>

#include "layer.h"

#if defined(__GNUC__) && !defined(PLAIN_C)
enum { LANES = 8 };
typedef float Vector __attribute__((vector_size(LANES * sizeof(float)), aligned(sizeof(float)), may_alias));
#define LANE(vector, i) (vector)[i]
#define UNROLLED _Pragma("GCC unroll 8")
#else
enum { LANES = 1 };
typedef float Vector;
#define LANE(vector, i) (vector)
#define UNROLLED
#endif

#if defined(__GNUC__) && defined(__x86_64__) && !defined(PLAIN_C)
#include <immintrin.h>
#define HAS_AVX2
#define TARGET __attribute__((target("avx2,fma,bmi")))
#else
#define TARGET
#endif

#ifdef __GNUC__
#define INLINE TARGET static inline __attribute__((always_inline))
#define PREFETCH __builtin_prefetch
#define LOWEST_BIT __builtin_ctzll
/* Or else the compiler works out each of a row's addresses anew. */
#define IN_REGISTER(pointer) __asm__("" : "+r"(pointer))
#else
#include <intrin.h>
#define INLINE static __forceinline
#define PREFETCH(address) (void)(address)
#define IN_REGISTER(pointer)
INLINE int LOWEST_BIT(uint64_t bits) {
    unsigned long place;
    _BitScanForward64(&place, bits);
    return (int)place;
}
#endif

/* A bit for each of up to 64 values, which is set unless the value is 0. */
INLINE uint64_t lit_values(const float *values, Count count) {
    uint64_t bits = 0;
    Count i = 0;
#ifdef HAS_AVX2
    for (; i + 8 <= count; i += 8)
        bits |= (uint64_t)_mm256_movemask_ps(_mm256_cmp_ps(_mm256_loadu_ps(values + i), (__m256){0}, _CMP_NEQ_UQ)) << i;
#endif
    for (; i < count; i++) bits |= (uint64_t)(values[i] != 0) << i;
    return bits;
}

/* The same for exactly 64 bytes. */
INLINE uint64_t lit_bytes(const uint8_t *bytes) {
    uint64_t bits = 0;
#ifdef HAS_AVX2
    for (int i = 0; i < 64; i += 32)
        bits |= (uint64_t)(uint32_t)~_mm256_movemask_epi8(
                    _mm256_cmpeq_epi8(_mm256_loadu_si256((const void *)(bytes + i)), (__m256i){0}))
                << i;
#else
    for (int i = 0; i < 64; i++) bits |= (uint64_t)(bytes[i] != 0) << i;
#endif
    return bits;
}

/* NaN stays NaN. */
INLINE void rectify(Vector *vector) {
#ifdef HAS_AVX2
    *vector = _mm256_max_ps((__m256){0}, *vector);
#else
    for (int i = 0; i < LANES; i++) LANE(*vector, i) = LANE(*vector, i) < 0 ? 0 : LANE(*vector, i);
#endif
}

INLINE float sum_of_lanes(const Vector *vector) {
#ifdef HAS_AVX2
    __m128 half = _mm256_castps256_ps128(*vector) + _mm256_extractf128_ps(*vector, 1);
    half += _mm_movehl_ps(half, half);
    return half[0] + half[1];
#else
    float sum = 0;
    for (int i = 0; i < LANES; i++) sum += LANE(*vector, i);
    return sum;
#endif
}

/* The pitches are the floats from one row to the next. */
INLINE void transpose(const float *from, Count from_pitch, Count rows, Count columns, float *to, Count to_pitch) {
    Count whole_rows = 0, whole_columns = 0;
#ifdef HAS_AVX2
    whole_rows = rows / 4 * 4, whole_columns = columns / 4 * 4;
    /* The side with the longer pitch is gone through in order, since its rows would push each other out of the cache.
     */
    const bool by_rows = from_pitch > to_pitch;
    for (Count outer = 0; outer < (by_rows ? whole_rows : whole_columns); outer += 4)
        for (Count inner = 0; inner < (by_rows ? whole_columns : whole_rows); inner += 4) {
            const Count y = by_rows ? outer : inner, x = by_rows ? inner : outer;
            __m128 tile[4];
            for (int i = 0; i < 4; i++) tile[i] = _mm_loadu_ps(from + (y + i) * from_pitch + x);
            _MM_TRANSPOSE4_PS(tile[0], tile[1], tile[2], tile[3]);
            for (int i = 0; i < 4; i++) _mm_storeu_ps(to + (x + i) * to_pitch + y, tile[i]);
            PREFETCH(by_rows ? from + (y + inner / 4 % 4) * from_pitch + x + columns
                             : to + (x + inner / 4 % 4) * to_pitch + y + rows,
                     0, 2);
        }
#endif
    for (Count y = 0; y < rows; y++)
        for (Count x = y < whole_rows ? whole_columns : 0; x < columns; x++)
            to[x * to_pitch + y] = from[y * from_pitch + x];
}

#endif
