// Exactly the functions whose names begin with `guarded` may recurse.
#define CALLED [[gnu::noinline]]

extern "C" {

void tandem_fail_lane(const char* why);
int elsewhere(int n);

CALLED int plain_leaf(int n) { return n * n; }

CALLED int plain_failing(int n) {
  if (n < 0) tandem_fail_lane("below zero");
  return plain_leaf(n) + 1;
}

CALLED int plain_loop(int n) { return n < 2 ? n : plain_loop(n / 3); }

CALLED int guarded_directly(int n) { return n < 2 ? n : guarded_directly(n - 1) / guarded_directly(n - 2); }

CALLED int plain_caller(int n) { return guarded_directly(n) + 1; }

CALLED int guarded_odd(int n);
CALLED int guarded_even(int n) { return n == 0 ? 1 : 100 / guarded_odd(n - 1); }
CALLED int guarded_odd(int n) { return n == 0 ? 2 : 200 / guarded_even(n - 1); }

CALLED int guarded_by_pointer(int (*next)(int), int n) { return 100 / next(n); }

// A cycle through this one also has its caller.
CALLED static int plain_helper(int n) { return 100 / elsewhere(n); }
CALLED int guarded_across_files(int n) { return 100 / plain_helper(n); }
}
