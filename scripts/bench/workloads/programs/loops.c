// Runs short parallel loops and prints how many a second. Usage: loops SECONDS
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  double start = omp_get_wtime();
  long loops = 0;
  for (; omp_get_wtime() - start < atof(argv[1]); loops++) {
    long sum = 0;
    long seen = 0;
#pragma omp parallel num_threads(16)
    {
#pragma omp for reduction(+ : sum)
      for (long i = 0; i < 4096; i++) sum += i + loops;
#pragma omp critical
      seen |= 1L << omp_get_thread_num();
    }
    if (sum != 4096L * 4095 / 2 + 4096 * loops || seen != 0xffff) return 1;
  }
  printf("%f\n", loops / (omp_get_wtime() - start));
}
