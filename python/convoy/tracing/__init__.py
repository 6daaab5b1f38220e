"""From a PyTorch module to a model file, by way of torch.export."""
