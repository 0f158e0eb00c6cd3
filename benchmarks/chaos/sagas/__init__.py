"""Orders as sagas, a third of them failed or cancelled, beside a saga that is written by hand."""
