"""Pretrained models: downloading, tokenizing, sampling, training and serving."""
