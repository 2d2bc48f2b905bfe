// The product of matmul.ron as a scalar loop in f32, for `warpstep bench --baseline`.
#include <stdio.h>
#include <time.h>

enum { M = 128, N = 128, K = 1024 };
float a[M][K], b[K][N], c[M][N];

int main(void) {
    for (int k = 0; k < K; k++) {
        for (int i = 0; i < M; i++) a[i][k] = (i + k) % 64 / 64.0f;
        for (int j = 0; j < N; j++) b[k][j] = (j + 3 * k) % 64 / 64.0f;
    }
    clock_t start = clock();
    for (int i = 0; i < M; i++) {
        for (int k = 0; k < K; k++) {
            for (int j = 0; j < N; j++) c[i][j] += a[i][k] * b[k][j];
        }
    }
    printf("seconds=%f corner=%f\n", (double)(clock() - start) / CLOCKS_PER_SEC, c[M - 1][N - 1]);
}
