// What follows the chunks, for one matrix or vector of parameters: their sum, and the optimizer's step. The optimizers
// are `Soap` of optimizer.py and torch's Adam.

struct Descent : Products {
    const Network& net;
    const Parameter& p;
    float* const scratch;

    Descent(const Network& net, Int index, float* scratch) : net(net), p(net.parameters[index]), scratch(scratch) {}

    Matrix shaped(float* data) const { return Matrix::padded(data, p.rows, p.columns); }

    // Copy the values to the two layouts that the products read.
    void publish() const {
        const Matrix value = {p.value, p.rows, p.columns, p.columns, 1};
        value.copied_to(p.padded);
        if (p.transposed) value.transposed().copied_to(p.transposed);
    }

    // Always in the chunks' order, whichever threads made them.
    __attribute__((noinline)) void sum_chunks() const {
        float* gradient = net.gradient + p.offset;
        const Matrix total = p.summed_transposed ? Matrix::padded(scratch, p.columns, p.rows) : shaped(gradient);
        const Int size = total.end() - total.data;
        __builtin_memcpy(total.data, net.sums + p.offset, 4 * size);
        for (Int chunk = 1; chunk < net.chunks; ++chunk) {
            const float* sums = net.sums + chunk * net.sums_size + p.offset;
            for (Int i = 0; i < size; i += WIDTH) Lanes::at(total.data + i) += Lanes::at(sums + i);
        }
        if (p.summed_transposed) total.transposed().copied_to(gradient);
    }

    // As torch's clip_grad_norm_. Each parameter finds it anew, which costs less than another wait for all threads.
    float clipping() const {
        V squares = 0.0f;
        for (Int i = 0; i < net.sums_size; i += WIDTH)
            squares += Lanes::at(net.gradient + i) * Lanes::at(net.gradient + i);
        const float factor = net.max_grad_norm / (__builtin_sqrtf(Lanes::sum(squares)) + 1e-6f);
        return factor > 1.0f ? 1.0f : factor;
    }

    static void blend(const Matrix mean, const Matrix sample, float weight) {
        for (Int i = 0; i < mean.rows * mean.stride; i += WIDTH)
            Lanes::at(mean.data + i) += weight * (Lanes::at(sample.data + i) - Lanes::at(mean.data + i));
    }

    __attribute__((noinline)) void descend(Int step) {
        const Int count = net.steps_before + step + 1;
        const Matrix g = shaped(scratch), between = shaped(g.end());
        const Int size = g.end() - g.data;
        float* spare = between.end();
        const float factor = clipping(), forgetting = 1.0 - net.variance_memory;
        for (Int i = 0; i < size; i += WIDTH) Lanes::at(g.data + i) = factor * Lanes::at(net.gradient + p.offset + i);
        Matrix mean = shaped(p.mean);
        blend(mean, g, 1.0 - net.momentum);

        const Matrix left = Matrix::padded(p.left, p.rows, p.rows);
        const Matrix right = Matrix::padded(p.right, p.columns, p.columns);
        if (p.left) {
            const Matrix left_moment = Matrix::padded(p.left_moment, p.rows, p.rows);
            const Matrix right_moment = Matrix::padded(p.right_moment, p.columns, p.columns);
            const Finish remember = {Finish::ADD, (float)net.variance_memory};
            multiply(g, g.transposed().copied_to(spare), left_moment, remember);
            multiply(g.transposed(), g, right_moment, remember);
            const bool turns = count % net.basis_every == 1;
            if (turns) {
                Eigenvectors(p.rows, (double*)spare).find(left_moment, left);
                Eigenvectors(p.columns, (double*)spare).find(right_moment, right);
            }
            auto rotate = [&](Matrix from, Matrix to) {
                multiply(left.transposed(), from, between);
                multiply(between, right, to);
            };
            // While the bases stand still, the rotated mean is the mean of the rotated gradients.
            const Matrix rotated_mean = shaped(p.rotated_mean);
            rotate(g, g);
            if (turns || step == 0) {
                rotate(mean, rotated_mean);
                right.transposed().copied_to(p.right_transposed);
            } else {
                blend(rotated_mean, g, 1.0 - net.momentum);
            }
            mean = rotated_mean;
        }

        const double unbiased = __builtin_sqrt(1.0 - pow(net.variance_memory, (double)count));
        const float epsilon = net.epsilon * (net.unbiases_first ? unbiased : 1.0);
        const float rate = net.learning_rate * unbiased / (1.0 - pow(net.momentum, (double)count));
        for (Int i = 0; i < size; i += WIDTH) {
            V &x = Lanes::at(g.data + i), &variance = Lanes::at(p.variance + i);
            variance += forgetting * (x * x - variance);
            x = Lanes::at(mean.data + i) / (__builtin_elementwise_sqrt(variance) + epsilon);
        }
        if (p.left) {
            multiply(left, g, between);
            multiply(between, Matrix::padded(p.right_transposed, p.columns, p.columns), g);
        }
        for (Int i = 0; i < p.rows; ++i)
            for (Int j = 0; j < p.columns; ++j) p.value[i * p.columns + j] -= rate * g[i][j];
        publish();
    }
};
