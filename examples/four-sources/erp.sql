CREATE TABLE party (party_id integer PRIMARY KEY, legal_name text NOT NULL, city text, credit_limit numeric(12, 2));
INSERT INTO party VALUES
    (1, 'Ana Duarte', 'Porto', 5000.00),
    (2, 'Nguyễn Thị Hoa', 'Hanoi', 1250.50),
    (3, 'สมชาย ใจดี', 'Bangkok', NULL),
    (4, 'Ben Okafor', 'Lagos', 800.00);
