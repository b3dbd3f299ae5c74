// The eigenvectors of a symmetric matrix, in float64: Householder reflections to a tridiagonal matrix, then QL
// iterations with implicit shifts. Every inner loop runs along a row, so that the compiler vectorizes it.

struct Eigenvectors {
    enum { MAX_ITERATIONS = 60 };  // for one eigenvalue. It takes two or three, but a NaN would take for ever.

    const Int n;
    double *a, *z;  // The matrix, and the vectors as rows.
    double *diagonal, *beside, *work;
    double negligible = 0.0;

    Eigenvectors(Int n, double* scratch)
        : n(n), a(scratch), z(a + n * n), diagonal(z + n * n), beside(diagonal + n), work(beside + n) {}

    // As the columns of `out`, by rising eigenvalue.
    __attribute__((noinline)) void find(const Matrix symmetric, const Matrix out) {
        for (Int i = 0; i < n; ++i) {
            for (Int j = 0; j < n; ++j) a[i * n + j] = symmetric[i][j], z[i * n + j] = i == j;
            negligible += 1e-16 * __builtin_fabs(a[i * n + i]);
        }
        for (Int k = 0; k < n; ++k) reflect(k);
        for (Int k = 0; k < n; ++k)
            for (int iteration = 0; iteration < MAX_ITERATIONS && sweep(k); ++iteration) {}
        for (Int i = 0; i < n; ++i) {
            Int rank = 0;
            for (Int j = 0; j < n; ++j) rank += diagonal[j] < diagonal[i] || (diagonal[j] == diagonal[i] && j < i);
            for (Int j = 0; j < n; ++j) out[j][rank] = z[i * n + j];
        }
    }

    static void add(double* __restrict to, double factor, const double* __restrict from, Int count) {
#pragma clang loop interleave_count(1)
        for (Int j = 0; j < count; ++j) to[j] += factor * from[j];
    }

    // Clear row and column k beyond the element beside the diagonal, with the reflection I - v v'.
    void reflect(Int k) {
        const Int m = n - k - 1;
        double *v = a + k * n + k + 1, *rest = v + n, *vectors = z + (k + 1) * n, tail = 0.0;
        diagonal[k] = v[-1], beside[k] = m ? v[0] : 0.0;
        for (Int i = 1; i < m; ++i) tail += v[i] * v[i];
        if (tail <= negligible * negligible) return;
        beside[k] = -__builtin_copysign(__builtin_sqrt(tail + v[0] * v[0]), v[0]);
        v[0] -= beside[k];
        const double scale = __builtin_sqrt(2.0 / (tail + v[0] * v[0]));
        for (Int i = 0; i < m; ++i) v[i] *= scale, work[i] = 0.0;

        double along = 0.0;
        for (Int i = 0; i < m; ++i) add(work, v[i], rest + i * n, m);
        for (Int i = 0; i < m; ++i) along += v[i] * work[i];
        add(work, -0.5 * along, v, m);
        for (Int i = 0; i < m; ++i) add(rest + i * n, -v[i], work, m), add(rest + i * n, -work[i], v, m);

        for (Int j = 0; j < n; ++j) work[j] = 0.0;
        for (Int i = 0; i < m; ++i) add(work, v[i], vectors + i * n, n);
        for (Int i = 0; i < m; ++i) add(vectors + i * n, -v[i], work, n);
    }

    static void rotate(double* __restrict x, double* __restrict y, double c, double s, Int count) {
        for (Int j = 0; j < count; ++j) {
            const double old = y[j];
            y[j] = s * x[j] + c * old, x[j] = c * x[j] - s * old;
        }
    }

    // One iteration towards eigenvalue k. False if it has been found.
    bool sweep(Int k) {
        double *d = diagonal, *e = beside;
        Int end = k;
        while (end < n - 1 && __builtin_fabs(e[end]) > negligible) ++end;
        if (end == k) return false;
        const double gap = (d[k + 1] - d[k]) / (2.0 * e[k]);
        double g = d[end] - d[k] + e[k] / (gap + __builtin_copysign(__builtin_sqrt(gap * gap + 1.0), gap));
        double s = 1.0, c = 1.0, moved = 0.0;
        for (Int i = end - 1; i >= k; --i) {
            const double f = s * e[i], b = c * e[i], length = e[i + 1] = __builtin_sqrt(f * f + g * g);
            if (length == 0.0) {  // The matrix has split here.
                d[i + 1] -= moved, e[end] = 0.0;
                return true;
            }
            s = f / length, c = g / length, g = d[i + 1] - moved;
            const double r = (d[i] - g) * s + 2.0 * c * b;
            moved = s * r, d[i + 1] = g + moved, g = c * r - b;
            rotate(z + i * n, z + (i + 1) * n, c, s, n);
        }
        d[k] -= moved, e[k] = g, e[end] = 0.0;
        return true;
    }
};
