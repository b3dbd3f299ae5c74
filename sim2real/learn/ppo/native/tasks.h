// One thread's share of an update.
//
// A network's tasks are numbered in phases. The first phase publishes each parameter. Then every step has three: the
// chunks' gradients, each parameter's sum, and each parameter's descent. A task can be claimed once all of the phases
// before its own are done. No task's result depends on the thread that runs it.

struct Tasks {
    // Run the network's next task, unless it has to wait.
    static bool run_next(Network& net, Int thread) {
        for (;;) {
            Int task = __atomic_load_n(net.claimed, __ATOMIC_RELAXED);
            if (task >= net.stop) return false;
            enum { PUBLISH, GRADIENT, SUM, DESCEND } phase = PUBLISH;
            Int step = 0, index = task;
            if (index >= net.count) {
                const Int period = net.chunks + 2 * net.count;
                step = (index - net.count) / period, index = (index - net.count) % period, phase = GRADIENT;
                if (index >= net.chunks) {
                    index -= net.chunks;
                    phase = index < net.count ? SUM : DESCEND, index %= net.count;
                }
            }
            if (__atomic_load_n(net.done, __ATOMIC_ACQUIRE) < task - index) return false;
            if (!__atomic_compare_exchange_n(net.claimed, &task, task + 1, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
                continue;

            float* scratch = net.scratch + thread * net.scratch_size;
            switch (phase) {
            case PUBLISH: Descent(net, index, scratch).publish(); break;
            case GRADIENT: Gradient(net, step, index, scratch).run(); break;
            case SUM: Descent(net, index, scratch).sum_chunks(); break;
            case DESCEND: Descent(net, index, scratch).descend(step); break;
            }
            __atomic_fetch_add(net.done, 1, __ATOMIC_RELEASE);
            return true;
        }
    }

    // A thread keeps to one network, whose numbers then stay in its cache, and helps another instead of waiting.
    static void work(const Job& job, Int thread) {
        for (;;) {
            bool worked = false, left = false;
            for (Int k = 0; k < job.count && !worked; ++k) {
                Network& net = job.networks[(thread + k) % job.count];
                worked = run_next(net, thread);
                left |= __atomic_load_n(net.claimed, __ATOMIC_RELAXED) < net.stop;
            }
            if (worked) continue;
            if (!left) return;
            ((wp::int32 (*)())job.sched_yield)();  // There may be more threads than free cores.
        }
    }
};

#if defined(__x86_64__)
// The optimizer's state of a unit that never fires decays to denormal numbers, which some processors take slowly.
enum { FLUSH_DENORMALS = 0x8040 };
const unsigned usual_mode = __builtin_ia32_stmxcsr();
__builtin_ia32_ldmxcsr(usual_mode | FLUSH_DENORMALS);
#endif
Tasks::work(*(const Job*)job, thread);
#if defined(__x86_64__)
__builtin_ia32_ldmxcsr(usual_mode);
#endif
