from avsr.data.sampler import BatchPlan, BucketBatchSampler

__all__ = ["BatchPlan", "BucketBatchSampler"]
