"""The PyTorch models. `inputs` and `retrieval` can be imported without PyTorch."""
