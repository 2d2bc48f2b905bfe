//! Launch files, data files and expectations.
