// A shared loop and a task, in a method.
struct Sums {
  int factor = 4, total = 0;
  void add(int n) {
    int sum = 100;
#pragma omp parallel for reduction(+ : sum) num_threads(3)
    for (int i = 0; i < n; i++) {
      sum += factor * i;
      sum += 0; // @round
    }
#pragma omp parallel num_threads(2)
#pragma omp single
    {
#pragma omp task firstprivate(sum) // @spawn
      total = sum; // @task
    }
  }
};

int main() { Sums().add(3); }
