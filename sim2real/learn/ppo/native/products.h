// Matrix products that hold a tile of the result in registers, and apply the activation before they store it.

#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < count; ++i)
// A function cannot declare templates, so a generic lambda takes each of its constants as the size of a type.
#define CONSTANT(n) (char (*)[n]) nullptr

typedef float V __attribute__((ext_vector_type(WIDTH), aligned(4)));

// A tile takes three quarters of the registers, of which AVX-512 and NEON have 32 and the others 16.
#if WIDTH == 16 || defined(__aarch64__)
enum { TILE_ROWS = 6, TILE_VECTORS = 4 };
#else
enum { TILE_ROWS = 6, TILE_VECTORS = 2 };
#endif

struct Lanes {
    static Int padded(Int count) { return (count + WIDTH - 1) / WIDTH * WIDTH; }
    static V& at(const float* address) { return *(V*)address; }
    static V relu(V x) { return x > 0.0f ? x : (V)0.0f; }
    static V where_positive(V x, V value) { return x > 0.0f ? value : (V)0.0f; }

    static float sum(V x) {
        typedef float Four __attribute__((ext_vector_type(4), aligned(4)));
        Four total = x.s0123;
        EACH(k, WIDTH / 4 - 1) total += ((const Four*)&x)[k + 1];
        return (total.x + total.z) + (total.y + total.w);
    }
};

// Element (i, j) is at data[i * stride + j * step]. All but a product's left operand have a step of 1, and rows that
// are padded with zeros to whole vectors.
struct Matrix {
    float* data;
    Int rows, columns, stride, step;

    static Matrix padded(float* data, Int m, Int n) { return {data, m, n, Lanes::padded(n), 1}; }
    float* operator[](Int row) const { return data + row * stride; }
    float* end() const { return data + rows * stride; }
    Matrix transposed() const { return {data, columns, rows, step, stride}; }

    __attribute__((noinline)) Matrix copied_to(float* target) const {
        const Matrix copy = padded(target, rows, columns);
        for (Int i = 0; i < rows; ++i) {
            Lanes::at(copy[i + 1] - WIDTH) = 0.0f;
            for (Int j = 0; j < columns; ++j) copy[i][j] = data[i * stride + j * step];
        }
        return copy;
    }
};

// What becomes of a product P and the matrix C that takes it. The paired forms are those of activation.py: P is the
// odd part, and the even part has been stored before.
struct Finish {
    enum Kind {
        STORE,         // C = P
        ADD,           // C = keep C + P
        RELU,          // C = relu(P)
        RELU_SLOPE,    // C holds a ReLU's output and P the gradient there. C becomes the gradient at its input.
        PAIRED,        // (even, C) = paired_relu(even, P)
        PAIRED_SLOPE,  // As RELU_SLOPE, with the outputs in (even, C) and the gradient in (even_slope, P).
    } kind;
    float keep;
    float *even, *even_slope;  // laid out as C is
};

struct Products {
    // Cache lines to fetch, a few with each tile. A burst would stall until most of them had arrived.
    const char **wanted = nullptr, **wanted_end = nullptr;

    __attribute__((noinline)) void multiply(const Matrix& a_in, const Matrix& b_in, const Matrix& c_in,
                                            const Finish& finish_in = {}) {
        // Copies, which the compiler need not read again after each store.
        const Matrix a = a_in, b = b_in, c = c_in;
        const Finish finish = finish_in;
        auto tile = [&](auto rows, auto vectors, Int i, Int j) __attribute__((always_inline)) {
            constexpr int R = sizeof(*rows), C = sizeof(*vectors);
            if (wanted + 2 <= wanted_end) EACH(line, 2) __builtin_prefetch(*wanted++, 0, 2);
            V sum[R][C];
            EACH(r, R) EACH(v, C) sum[r][v] = 0.0f;
            const float *left = a[i], *right = b.data + j;
#pragma clang loop unroll_count(2)
            for (Int k = a.columns; k > 0; --k, left += a.step, right += b.stride)
                EACH(r, R) EACH(v, C) sum[r][v] += left[r * a.stride] * Lanes::at(right + v * WIDTH);

            auto each = [&](auto apply) __attribute__((always_inline)) {
                Int row = i * c.stride + j;
                // Otherwise the compiler keeps every address of every case, across the loop above.
                asm volatile("" : "+r"(row));
                EACH(r, R) {
                    EACH(v, C) apply(sum[r][v], Lanes::at(c.data + row + v * WIDTH), row + v * WIDTH);
                    row += c.stride;
                }
            };
            switch (finish.kind) {
            case Finish::STORE: return each([&](V p, V& out, Int) { out = p; });
            case Finish::ADD: return each([&](V p, V& out, Int) { out = finish.keep * out + p; });
            case Finish::RELU: return each([&](V p, V& out, Int) { out = Lanes::relu(p); });
            case Finish::RELU_SLOPE: return each([&](V p, V& out, Int) { out = Lanes::where_positive(out, p); });
            case Finish::PAIRED:
                return each([&](V p, V& odd, Int at) {
                    V& even = Lanes::at(finish.even + at);
                    const V first = 0.5f * Lanes::relu(even + p), second = Lanes::relu(even - p);
                    even = first + 0.5f * second, odd = first - 0.5f * second;
                });
            case Finish::PAIRED_SLOPE:
                return each([&](V p, V& odd, Int at) {
                    V &even = Lanes::at(finish.even + at), slope = Lanes::at(finish.even_slope + at);
                    const V first = 0.5f * Lanes::where_positive(even + odd, slope + p);
                    const V second = Lanes::where_positive(even - odd, slope - p);
                    even = first + 0.5f * second, odd = first - 0.5f * second;
                });
            }
        };
        auto band = [&](auto rows, Int i) __attribute__((always_inline)) {
            Int j = 0;
            for (const Int n = Lanes::padded(c.columns); j + TILE_VECTORS * WIDTH <= n; j += TILE_VECTORS * WIDTH)
                tile(rows, CONSTANT(TILE_VECTORS), i, j);
            if constexpr (TILE_VECTORS > 2)
                if (j + WIDTH < c.columns) tile(rows, CONSTANT(2), i, j), j += 2 * WIDTH;
            if (j < c.columns) tile(rows, CONSTANT(1), i, j);
        };
        Int i = 0;
        for (; i + TILE_ROWS <= c.rows; i += TILE_ROWS) band(CONSTANT(TILE_ROWS), i);
        if (i + 4 <= c.rows) band(CONSTANT(4), i), i += 4;
        if (i + 2 <= c.rows) band(CONSTANT(2), i), i += 2;
        if (i < c.rows) band(CONSTANT(1), i);
    }
};
