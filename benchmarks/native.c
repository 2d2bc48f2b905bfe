// The benchmarks as scalar C. `native JOB` prints the time of the computation alone, and
// `native JOB FILE` also writes the checksums that the job's launch file expects.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static double started;
static union { uint32_t word; float real; } sums[8192];

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static void start(void) { started = now(); }
static void stop(void) { printf("seconds=%.6f\n", now() - started); }

// Memory whose pages are already touched, so that their faults are not timed.
static void *room(size_t bytes) {
    void *memory = malloc(bytes);
    if (!memory) perror("malloc"), exit(1);
    return memset(memory, 1, bytes);
}

// The top bits of SplitMix64's output `i`, as `Random` in a launch file takes them.
static uint64_t random_bits(uint64_t seed, uint64_t i, int bits) {
    uint64_t z = seed + (i + 1) * 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return (z ^ z >> 31) >> (64 - bits);
}

static uint32_t *random_words(uint32_t count, uint64_t seed) {
    uint32_t *words = room(4 * count);
    for (uint32_t i = 0; i < count; i++) words[i] = random_bits(seed, i, 32);
    return words;
}

// Sums each block's words as checksum.cuh does. Like the jobs, returns the number of sums.
static int checksum(const void *out, uint32_t blocks, uint32_t words_each) {
    for (uint32_t i = 0, word; i < blocks * words_each; i++) {
        memcpy(&word, (const char *)out + 4 * i, 4);
        sums[i / words_each].word += word * (2 * i + 1);
    }
    return blocks;
}

static int scan(void) {
    enum { BLOCKS = 2048, LENGTH = 3072, COUNT = BLOCKS * LENGTH };
    uint32_t *in = random_words(COUNT, 1), *out = room(4 * COUNT);
    start();
    for (int first = 0; first < COUNT; first += LENGTH) {
        uint32_t total = 0;
        for (int i = first; i < first + LENGTH; i++) out[i] = total += in[i];
    }
    stop();
    return checksum(out, BLOCKS, LENGTH);
}

static void bitonic_sort(uint32_t *keys, uint32_t count) {
    for (uint32_t run = 2; run <= count; run *= 2)
        for (uint32_t gap = run / 2; gap > 0; gap /= 2)
            for (uint32_t t = 0; t < count / 2; t++) {
                uint32_t low = 2 * t - (t & (gap - 1)), a = keys[low], b = keys[low + gap];
                // A branch here would be mispredicted half the time, and flatter the simulator.
                uint32_t swap = (a ^ b) & -((a > b) == ((low & run) == 0));
                keys[low] = a ^ swap;
                keys[low + gap] = b ^ swap;
            }
}

static int bitonic(void) {
    enum { BLOCKS = 1536, KEYS = 512, COUNT = BLOCKS * KEYS };
    uint32_t *in = random_words(COUNT, 2), *out = room(4 * COUNT);
    start();
    for (int first = 0; first < COUNT; first += KEYS)
        bitonic_sort(memcpy(out + first, in + first, 4 * KEYS), KEYS);
    stop();
    return checksum(out, BLOCKS, KEYS);
}

static int walk(void) {
    enum { BLOCKS = 2048, THREADS = 128, COUNT = BLOCKS * THREADS, NODES = 65536 };
    uint32_t *edges = random_words(4 * NODES, 3), *out = room(4 * COUNT);
    uint8_t *kinds = room(NODES);
    for (int i = 0; i < NODES; i++) kinds[i] = random_bits(4, i, 8);
    start();
    for (uint32_t i = 0; i < COUNT; i++) {
        uint32_t node = i % NODES, dice = i, trail = 0;
        do {
            dice = dice * 1664525 + 1013904223 + node;
            uint32_t kind = kinds[node], edge = 0, *choices = edges + 4 * node;
            if (kind < 64) {
                for (uint32_t e = 0; e <= kind % 4; e++) edge = choices[e] > edge ? choices[e] : edge;
            } else {
                edge = choices[(dice >> 16) % 4];
            }
            node = edge % NODES;
            trail = trail * 31 + node;
        } while (dice >> 27 != 0);
        out[i] = trail;
    }
    stop();
    return checksum(out, BLOCKS, THREADS);
}

static int orbit(void) {
    enum { BLOCKS = 512, THREADS = 256, COUNT = BLOCKS * THREADS, STEPS = 200 };
    const double dt = 0.015625;
    double *starts = room(8 * COUNT), *out = room(8 * COUNT);
    for (int i = 0; i < COUNT; i++) starts[i] = random_bits(5, i, 53) * 0x1p-53;
    start();
    for (int i = 0; i < COUNT; i++) {
        double x = 1 + starts[i], y = 0, vx = 0, vy = 0.75;
        for (int step = 0; step < STEPS; step++) {
            double square = fma(x, x, y * y);
            double pull = -dt / (square * sqrt(square));
            vx = fma(pull, x, vx);
            vy = fma(pull, y, vy);
            x = fma(dt, vx, x);
            y = fma(dt, vy, y);
        }
        out[i] = x;
    }
    stop();
    return checksum(out, BLOCKS, 2 * THREADS);
}

static int median(void) {
    enum { BLOCKS = 2048, THREADS = 128, COUNT = BLOCKS * THREADS, WINDOW = 9 };
    uint32_t *in = random_words(COUNT + WINDOW - 1, 6), *out = room(4 * COUNT);
    start();
    for (int i = 0; i < COUNT; i++) {
        uint32_t sorted[WINDOW];
        for (int count = 0; count < WINDOW; count++) {
            uint32_t value = in[i + count];
            int at = count;
            for (; at > 0 && sorted[at - 1] > value; at--) sorted[at] = sorted[at - 1];
            sorted[at] = value;
        }
        out[i] = sorted[WINDOW / 2];
    }
    stop();
    return checksum(out, BLOCKS, THREADS);
}

static int softmax(void) {
    enum { ROWS = 6144, COLUMNS = 2000, COUNT = ROWS * COLUMNS, SCALE = 8 };
    float *logits = room(4 * COUNT), *out = room(4 * COUNT);
    for (int i = 0; i < COUNT; i++) logits[i] = random_bits(7, i, 24) * 0x1p-24f;
    start();
    for (int row = 0; row < ROWS; row++) {
        float *x = logits + row * COLUMNS, *y = out + row * COLUMNS, most = -INFINITY, total = 0;
        for (int i = 0; i < COLUMNS; i++) most = x[i] > most ? x[i] : most;
        for (int i = 0; i < COLUMNS; i++) total += y[i] = expf((x[i] - most) * SCALE);
        for (int i = 0; i < COLUMNS; i++) y[i] /= total;
    }
    stop();
    for (int row = 0; row < ROWS; row++) {
        double sum = 0;
        for (int i = 0; i < COLUMNS; i++) sum += (double)out[row * COLUMNS + i] * i;
        sums[row].real = sum;
    }
    return ROWS;
}

static int save_sums(const char *path, size_t count) {
    FILE *file = fopen(path, "wb");
    if (file && fwrite(sums, 4, count, file) == count && fclose(file) == 0) return 0;
    perror(path);
    return 1;
}

int main(int argc, char **argv) {
    static const struct { const char *name; int (*run)(void); } jobs[] = {
        {"scan", scan},   {"bitonic", bitonic}, {"walk", walk},
        {"orbit", orbit}, {"median", median},   {"softmax", softmax},
    };
    for (size_t i = 0; argc > 1 && i < sizeof jobs / sizeof *jobs; i++) {
        if (strcmp(argv[1], jobs[i].name) != 0) continue;
        int count = jobs[i].run();
        return argc > 2 ? save_sums(argv[2], count) : 0;
    }
    fputs("usage: native scan|bitonic|walk|orbit|median|softmax [FILE]\n", stderr);
    return 2;
}
