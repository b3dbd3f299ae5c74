// The loss and the gradient of one chunk of a mini-batch. Its samples go through all layers a few at a time, so that
// their activations stay in the cache. On the way back, each activation is overwritten with its gradient.

struct Gradient : Products {
    const Network& net;
    const Int step, chunk, last;  // `last` is the output layer.
    float* const sums;
    const float share;  // of each sample in the mini-batch's means
    const Int* rows;
    Int count;
    bool adds;  // to the sums, which the chunk's first samples have set
    float *inputs, *hidden, *outputs, *means, *spare, *precision;
    const char** lines;

    Gradient(const Network& net, Int step, Int chunk, float* scratch)
        : net(net), step(step), chunk(chunk), last(net.layers - 1), sums(net.sums + chunk * net.sums_size),
          share(1.0f / net.batch_size) {
        float** buffers[] = {&inputs, &outputs, &means, &spare, &precision};
        for (float** buffer : buffers) *buffer = scratch, scratch += BLOCK * net.widest;
        lines = (const char**)scratch;
        hidden = scratch + BLOCK * net.widest;
    }

    const Parameter& weight(Int layer, Int part) const { return net.parameters[layer * net.parts + part]; }
    const Parameter& bias() const { return weight(net.layers, 0); }
    const Parameter& log_std() const { return (&bias())[1]; }
    Int input_size() const { return net.parts * weight(0, 0).rows; }

    // The input of a layer. Past the last one, it is the output in its basis.
    Matrix values(Int layer, Int part) const {
        if (layer == 0) return {inputs + part * weight(0, 0).rows, count, weight(0, 0).rows, input_size(), 1};
        const Int width = weight(layer - 1, 0).columns, padded = Lanes::padded(width);
        if (layer > last) return {outputs + part * padded, count, width, net.parts * padded, 1};
        return Matrix::padded(hidden + BLOCK * ((layer - 1) * net.widest + part * padded), count, width);
    }

    __attribute__((noinline)) void run() {
        const Int* batch = net.order + step % net.mini_batches * net.batch_size;
        const Int start = chunk * net.chunk_size, stop = wp::min(start + net.chunk_size, net.batch_size);
        float* losses = net.losses + 2 * (step * net.chunks + chunk);
        float loss = 0.0f, divergence = 0.0f;
        for (Int i = bias().offset; i < net.sums_size; ++i) sums[i] = 0.0f;
        for (Int first = start; first < stop; first += BLOCK) {
            rows = batch + first, count = wp::min(stop - first, (Int)BLOCK), adds = first > start;
            gather();
            request(rows + count, wp::min(net.batch_size - first - count, (Int)BLOCK));
            forward();
            loss += net.actions ? clipped_surrogate(divergence) : squared_error();
            backward();
        }
        losses[0] = share * loss, losses[1] = share * divergence;
    }

    void gather() {
        const Int size = input_size();
        for (Int i = 0; i < count; ++i) __builtin_memcpy(inputs + i * size, net.inputs + rows[i] * size, 4 * size);
    }

    // The rows are scattered over a rollout that no cache holds, so each block fetches the next one's.
    void request(const Int* next, Int samples) {
        const char** end = lines;
        auto row = [&](const float* table, Int index, Int size) {
            const Int start = (Int)(table + index * size);
            for (Int line = start & -64; line < start + 4 * size; line += 64) *end++ = (const char*)line;
        };
        for (Int i = 0; i < samples; ++i) {
            row(net.inputs, next[i], input_size());
            row(net.targets, next[i], 1);
            if (net.actions) row(net.actions, next[i], net.outputs), row(net.old_log_prob, next[i], 1);
        }
        wanted = lines, wanted_end = end;
    }

    void apply(Int layer, Int part, Finish finish) {
        const Parameter& w = weight(layer, part);
        multiply(values(layer, part), Matrix::padded(w.padded, w.rows, w.columns), values(layer + 1, part), finish);
    }

    void forward() {
        for (Int layer = 0; layer < last; ++layer) {
            apply(layer, 0, {net.parts == 1 ? Finish::RELU : Finish::STORE});
            if (net.parts == 2) apply(layer, 1, {Finish::PAIRED, 0.0f, values(layer + 1, 0).data});
        }
    }

    // Both losses apply the last layer, return their sum over the samples, and leave the gradient in `outputs`.

    // (value - return)^2. The value is even, so the odd part has no share in it.
    float squared_error() {
        const Matrix x = values(last, 0), slopes = values(last + 1, 0);
        const float *w = weight(last, 0).transposed, offset = bias().value[0];
        float loss = 0.0f, d_bias = 0.0f;
        for (Int i = 0; i < count; ++i) {
            V dot = 0.0f;
            for (Int j = 0; j < x.stride; j += WIDTH) dot += Lanes::at(x[i] + j) * Lanes::at(w + j);
            const float error = Lanes::sum(dot) + offset - net.targets[rows[i]];
            if (net.parts == 2) slopes[i][WIDTH] = 0.0f;
            d_bias += slopes[i][0] = 2.0f * share * error;
            loss += error * error;
        }
        sums[bias().offset] += d_bias;
        return loss;
    }

    // -min(A r, A clip(r)), with r the ratio of the densities. The gradient includes that of the entropy bonus.
    float clipped_surrogate(float& divergence) {
        const Int n = net.outputs;
        const Matrix parts = Matrix::padded(outputs, count, values(last + 1, 0).stride);
        const Matrix mean = Matrix::padded(means, count, n), offset = Matrix::padded(spare, count, n);
        for (Int part = 0; part < net.parts; ++part) apply(last, part, {});
        for (Int j = 0; j < bias().columns; j += WIDTH)
            for (Int i = 0; i < count; ++i) Lanes::at(parts[i] + j) += Lanes::at(bias().padded + j);
        for (Int i = 0; i < count; ++i) {
            Lanes::at(offset[i + 1] - WIDTH) = 0.0f;
            __builtin_memcpy(offset[i], net.actions + rows[i] * n, 4 * n);
        }
        multiply(parts, Matrix::padded(net.basis, parts.columns, n), mean);

        float log_peak = -0.9189385332f * n;  // of the density; the constant is log(2 pi) / 2
        Lanes::at(precision + mean.stride - WIDTH) = 0.0f;
        for (Int j = 0; j < n; ++j) precision[j] = expf(-2.0f * log_std().value[j]), log_peak -= log_std().value[j];
        if (step == net.steps - 1) divergence += kl_divergence(mean);

        float d_log_prob[BLOCK], loss = 0.0f;
        for (Int i = 0; i < count; ++i) {
            V distance = 0.0f;
            for (Int j = 0; j < n; j += WIDTH) {
                const V d = Lanes::at(offset[i] + j) -= Lanes::at(mean[i] + j);
                distance += d * d * Lanes::at(precision + j);
            }
            d_log_prob[i] = log_peak - 0.5f * Lanes::sum(distance) - net.old_log_prob[rows[i]];
        }
        const float low = 1.0 - net.clip, high = 1.0 + net.clip;
        for (Int i = 0; i < count; ++i) {
            const float ratio = expf(d_log_prob[i]), advantage = net.targets[rows[i]];
            const float gain = advantage * ratio, clipped = advantage * wp::clamp(ratio, low, high);
            d_log_prob[i] = gain > clipped ? 0.0f : -share * gain;
            loss -= gain > clipped ? clipped : gain;
        }
        float* d_log_std = sums + log_std().offset;
        for (Int j = 0; j < n; j += WIDTH) {
            V total = 0.0f;
            for (Int i = 0; i < count; ++i) {
                const V d = Lanes::at(offset[i] + j), d_mean = d_log_prob[i] * d * Lanes::at(precision + j);
                Lanes::at(mean[i] + j) = d_mean;
                total += d_mean * d - d_log_prob[i];
            }
            Lanes::at(d_log_std + j) += Lanes::where_positive(
                Lanes::at(precision + j), total - (float)net.entropy_coef * share * count);
        }

        multiply(mean, Matrix::padded(net.basis_transposed, n, parts.columns), parts);
        for (Int j = 0; j < bias().columns; j += WIDTH) {
            V total = 0.0f;
            for (Int i = 0; i < count; ++i) total += Lanes::at(parts[i] + j);
            Lanes::at(sums + bias().offset + j) += total;
        }
        return loss;
    }

    // From the rollout's policy, summed over the samples.
    float kl_divergence(const Matrix mean) const {
        float total = 0.0f;
        for (Int j = 0; j < net.outputs; ++j) {
            const double widening = (double)log_std().value[j] - net.old_log_std[j];
            float squares = 0.0f;
            for (Int i = 0; i < count; ++i) {
                const float shift = mean[i][j] - net.old_mean[rows[i] * net.outputs + j];
                squares += shift * shift;
            }
            total += 0.5f * squares * precision[j] + count * (widening + 0.5 * exp(-2.0 * widening) - 0.5);
        }
        return total;
    }

    void backward() {
        const Finish accumulate = {adds ? Finish::ADD : Finish::STORE, 1.0f};
        for (Int layer = last; layer >= 0; --layer) {
            for (Int part = 0; part < net.parts; ++part) {
                const Parameter& w = weight(layer, part);
                Matrix left = values(layer, part), right = values(layer + 1, part);
                if (w.summed_transposed) left = right, right = values(layer, part);
                const Matrix sum = Matrix::padded(sums + w.offset, left.columns, right.columns);
                multiply(left.transposed(), right, sum, accumulate);
            }
            if (layer == 0) return;
            auto pass_back = [&](Int part, Matrix into, Finish finish) {
                const Parameter& w = weight(layer, part);
                multiply(values(layer + 1, part), Matrix::padded(w.transposed, w.columns, w.rows), into, finish);
            };
            const Matrix even = values(layer, 0);
            if (net.parts == 1) {
                pass_back(0, even, {Finish::RELU_SLOPE});
            } else {
                pass_back(0, Matrix::padded(spare, count, even.columns), {});
                pass_back(1, values(layer, 1), {Finish::PAIRED_SLOPE, 0.0f, even.data, spare});
            }
        }
    }
};
