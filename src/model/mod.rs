//! The model builder: write a model once, and get its gradients, conditionals and predictions.
