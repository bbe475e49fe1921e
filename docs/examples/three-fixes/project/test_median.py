from median import median

assert median([3, 1, 2]) == 2, "the numbers may come in any order"
assert median([1, 2, 3, 4]) == 2.5, "an even count has two in the middle"
