import random
from decimal import Decimal

import numpy as np
import pytest

from schedlet.errors import InputError, did_you_mean
from schedlet.quantities import AMOUNT_MAX, format_quantity, parse_quantity


@pytest.mark.parametrize(
    ("name", "value", "amount"),
    [
        ("cpu", 2, 2000),
        ("cpu", 0.05, 50),
        ("cpu", 0.1 + 0.2, 300),
        ("cpu", "500m", 500),
        ("cpu", np.int32(3_000_000), 3_000_000_000),
        ("cpu", np.float64(7.5), 7500),
        ("cuda_cc", Decimal("8.6"), 8600),
        ("iops", "10k", 10_000_000),
        ("param", 1, 1000),
        ("memory", "4G", 4 * 10**9),
        ("Memory", "4GB", 4 * 10**9),
        ("mem", " 4 g ", 4 * 10**9),
        ("cpu_mem", "4.1G", 4_100_000_000),
        ("gpu_memory", "16Gi", 16 << 30),
        ("disk", "1.5T", 15 * 10**11),
        ("ephemeral-storage", "2 GiB", 2 << 30),
        ("memory", "500m", 500 * 10**6),
        ("memory", "4096B", 4096),
        ("memory", ".5G", 5 * 10**8),
        ("memory", "1e9", 10**9),
        ("memory", 4e9, 4 * 10**9),
        ("memory", "1.1Gi", 1_181_116_007),
        ("memory", float(AMOUNT_MAX), AMOUNT_MAX),
    ],
)
def test_reads_what_people_type(name, value, amount):
    assert parse_quantity(name, value) == amount


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("cpu", -1, "negative"),
        ("memory", "-0.0001K", "negative"),
        ("cpu", float("nan"), "not a quantity"),
        ("cpu", float("inf"), "not a quantity"),
        ("cpu", True, "not a number"),
        ("cpu", np.True_, "not a number"),
        ("cpu", None, "not a number"),
        ("cpu", "", "not a quantity"),
        ("cpu", 0.0005, "finer than a thousandth"),
        ("cpu", "0.5m", "finer than a thousandth"),
        ("cpu", "500M", "unit of size"),
        ("memory", 1.5, "whole number of bytes"),
        ("memory", "1,5G", "not a quantity"),
        ("memory", AMOUNT_MAX + 1, "above the limit of 8Pi"),
        ("memory", "1e999", "above the limit"),
    ],
)
def test_an_error_names_the_resource_the_value_and_the_cause(name, value, cause):
    with pytest.raises(InputError, match=cause) as raised:
        parse_quantity(name, value)
    assert str(raised.value).startswith(f"{name} = {value!r} ")


def test_formats_briefly():
    sizes = [0, 999, 4 * 10**9, 4_100_000_000, 16 << 30, 3 << 29, 10**9 + 1]
    texts = ["0", "999", "4G", "4.1G", "16Gi", "1.5Gi", "1000000001"]
    assert [format_quantity("memory", size) for size in sizes] == texts
    assert [format_quantity("cpu", cpu) for cpu in (0, 50, 10_000)] == ["0", "0.05", "10"]


def test_formatted_amounts_read_back():
    generator = random.Random(1)
    for _ in range(2000):
        amount = generator.randrange(5000) * generator.choice([10, 2]) ** generator.randrange(13)
        for name in ("cpu", "memory"):
            assert parse_quantity(name, format_quantity(name, amount)) == amount


def test_suggests_only_a_close_name():
    assert did_you_mean("MEMROY", ["cpu", "memory"]) == " Did you mean 'memory'?"
    assert did_you_mean("licence", ["cpu", "memory"]) == ""
