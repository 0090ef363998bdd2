#pragma once

#include <atomic>
#include <cstddef>

namespace roundel::router::http {

// An amount that threads draw on and give back.
class Budget {
 public:
  // A part of the budget, which returns to it when this is destroyed.
  class Share {
   public:
    explicit Share(Budget& budget) : budget_(budget) {}
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() { Resize(0); }

    // Changes nothing, and returns false, if the budget has too little left.
    bool Resize(size_t amount) {
      if (amount == amount_) return true;
      size_t left = budget_.left_;
      do {
        if (left + amount_ < amount) return false;
      } while (!budget_.left_.compare_exchange_weak(left, left + amount_ - amount));
      amount_ = amount;
      return true;
    }

   private:
    Budget& budget_;
    size_t amount_ = 0;
  };

  explicit Budget(size_t amount) : whole_(amount), left_(amount) {}

  size_t used() const { return whole_ - left_; }

 private:
  size_t whole_;
  std::atomic<size_t> left_;
};

}  // namespace roundel::router::http
