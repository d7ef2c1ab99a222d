from tests.harness import Case, i64, normal, op_tests

POINTS, CENTERS = normal(40, 3), normal(6, 3)


def seeding(count, retries):
    return Case(
        "KmeansPlusPlusInitialization",
        points=POINTS,
        num_to_sample=i64(count),
        seed=i64(7),
        num_retries_per_sample=i64(retries),
    )


test_ops = op_tests(
    {
        "no retries": seeding(5, 0),
        "usual retries": seeding(9, -1),
        "too many centres": seeding(41, 0),
        "chain": Case("KMC2ChainInitialization", distances=normal(50) ** 8, seed=i64(-3)),
        "nearest": Case("NearestNeighbors", points=POINTS, centers=CENTERS, k=i64(1)),
        "more than there are": Case("NearestNeighbors", points=POINTS, centers=CENTERS, k=i64(9)),
        "other dimensions": Case("NearestNeighbors", points=POINTS, centers=normal(2, 2), k=i64(1)),
    }
)
