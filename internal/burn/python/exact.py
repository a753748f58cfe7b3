"""Products whose right answer is known. They find a GPU that makes the same mistake every time.

All inputs are whole numbers, chosen so that no sum has to be rounded. fp16 holds every whole number up to 2048.
So a sound GPU gives exactly the right answer, in whatever order and precision it adds, and no tolerance is needed.
The CPU makes the inputs and checks the answers.
"""
import torch

LARGEST_WHOLE_NUMBER = 2048
# The CPU checks this many rows at a time, so that it needs little memory.
ROWS_AT_ONCE = 256


def check_products(size, dtype, device):
    """Multiplies matrices of the burn's own size and type, so that the same kernel runs."""
    wrong = 0
    checked = 0
    for left, right in inputs(size, dtype):
        product = torch.zeros(size, size, dtype=dtype, device=device)
        torch.matmul(left.to(device), right.to(device), out=product)
        checked += 1
        if not is_product(product.cpu(), left, right):
            wrong += 1
    return {"checked": checked, "wrong": wrong}


def inputs(size, dtype):
    # This pair keeps the adders busy. Each sum has 8192 random terms of -1, 0 or 1. By Hoeffding's
    # inequality, the chance that such a sum or a given part of it passes 2048 is less than 1e-110.
    yield whole_numbers(size, 1, dtype), whole_numbers(size, 1, dtype)

    # These pairs send every bit of a significand through each side of the multipliers. Only one term of each sum is not zero.
    large = whole_numbers(size, LARGEST_WHOLE_NUMBER, dtype)
    shuffle = permutation_matrix(size, dtype)
    yield large, shuffle
    yield shuffle, large


def whole_numbers(size, largest, dtype):
    return torch.randint(-largest, largest + 1, (size, size), dtype=torch.int16).to(dtype)


def permutation_matrix(size, dtype):
    matrix = torch.zeros(size, size, dtype=dtype)
    matrix[torch.arange(size), torch.randperm(size)] = 1
    return matrix


def is_product(product, left, right):
    """Checks every element without computing the product again. This is Freivalds' method.

    No weight is zero, so one wrong element always changes its row's sum.
    The sums of a right product are whole numbers below 2**41, which float64 holds exactly.
    """
    weights = torch.randint(1, 1 << 16, (len(product),)).double()
    expected = times_vector(left, times_vector(right, weights))
    return torch.equal(times_vector(product, weights), expected)


def times_vector(matrix, vector):
    return torch.cat([torch.mv(rows.double(), vector) for rows in matrix.split(ROWS_AT_ONCE)])
