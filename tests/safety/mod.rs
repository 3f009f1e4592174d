//! What may be deleted, and what survives damage.
