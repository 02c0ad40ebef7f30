import torch

from avsr.models.encoders.product_keys import ProductKeyMemory


def test_two_small_searches_find_what_a_search_of_all_keys_finds():
    torch.manual_seed(0)
    memory, x = ProductKeyMemory(8, 30), torch.randn(5, 8)
    halves = (memory.query(x).view(5, 4, 2, 1, -1) * memory.keys).sum(-1)
    scores, rows = (halves[:, :, 0, :, None] + halves[:, :, 1, None]).flatten(2).topk(16)
    expected = (scores.softmax(2)[..., None] * memory.embedding(rows)).sum((1, 2))
    torch.testing.assert_close(memory(x), expected)
