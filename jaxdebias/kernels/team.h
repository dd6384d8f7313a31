// Helper threads that lend idle cores to one kernel at a time.
//
// A lone sentence makes a product every 20 microseconds or so, which is less than it takes to wake
// a thread of XLA's pool. So helpers spin between jobs, and sleep only after a pause.
#pragma once
#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

class Team {
 public:
  // Points to the number of cores that no search is using. Python keeps it up to date.
  const volatile int* spare_cores = nullptr;

  // Calls `work(first, end)` on ranges that cover `items`, each with at least `fewest` of them.
  template <class Work>
  void share(int64_t items, int64_t fewest, Work work) {
    const int64_t parts = std::min<int64_t>(spare() + 1, items / std::max<int64_t>(fewest, 1));
    std::unique_lock<std::mutex> lead(leader_, std::defer_lock);
    if (parts < 2 || is_sharing_ || !lead.try_lock()) return work(0, items);

    auto do_part = [&](int part) { work(items * part / parts, items * (part + 1) / parts); };
    job_ = std::ref(do_part), unfinished_ = parts, unclaimed_ = parts;
    for (; helpers_ < parts - 1; helpers_++) std::thread(&Team::help, this, helpers_).detach();
    if (helpers_ - sleepers_ < parts - 1) wake_.notify_all();
    // The leader takes whatever is left, so a helper that is slow to wake delays nothing.
    is_sharing_ = true;
    while (take_part()) {}
    is_sharing_ = false;
    for (int spins = 1; unfinished_ > 0; spins++) relax(spins);
  }

 private:
  int spare() const { return spare_cores ? *spare_cores : 0; }

  static void relax(int spins) {
    if (spins % 128 == 0) return std::this_thread::yield();  // Another process may want the core.
#ifdef __aarch64__
    asm volatile("isb");
#else
    __builtin_ia32_pause();
#endif
  }

  bool take_part() {
    for (int left = unclaimed_; left > 0;)
      if (unclaimed_.compare_exchange_weak(left, left - 1)) {
        job_(left - 1), unfinished_--;
        return true;
      }
    return false;
  }

  void help(int number) {
    using Clock = std::chrono::steady_clock;
    for (;;) {
      auto last_job = Clock::now();
      for (int spins = 1; number < spare(); spins++) {
        if (take_part()) last_job = Clock::now();
        else if (Clock::now() - last_job > std::chrono::milliseconds(1)) break;
        relax(spins);
      }
      std::unique_lock<std::mutex> lock(bed_);
      sleepers_++, wake_.wait(lock), sleepers_--;
    }
  }

  // A part of a job may call `share` in its turn, and then does that work alone.
  static inline thread_local bool is_sharing_ = false;
  std::mutex leader_, bed_;
  std::condition_variable wake_;
  std::function<void(int)> job_;
  std::atomic<int> unclaimed_{0}, unfinished_{0}, sleepers_{0};
  int helpers_ = 0;
};
