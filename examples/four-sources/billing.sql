CREATE TABLE clients (id varchar(8) PRIMARY KEY, client_name varchar(80), town varchar(40), email varchar(80), credit_limit decimal(10, 2)) CHARSET utf8mb4;
INSERT INTO clients VALUES
    ('0007', 'DUARTE ANA', 'Porto', 'ana@example.com', 4000.00),
    ('0008', 'Nguyen Thi Hoa', 'Hanoi', 'hoa@example.com', NULL),
    ('0009', 'Ben Okafor', 'Dublin', 'ben.o@example.com', 150.00);
