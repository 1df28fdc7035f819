use crate::workdir::{Ran, input};

fn query(sql: &str) -> Ran {
    let dir = input(
        "id,client,price,day\n1,10,0.15,2024-01-31\n2,20,2.00,2024-02-01\n3,10,4.00,2024-02-29\n4,,1.00,2024-03-01\n",
    );
    dir.write("other.csv", "id,Full Name\n10,Ana\n20,Bo\n30,Cy\n");
    dir.job(&format!("tables:\n  orders: {{ read: in.csv }}\n  clients: {{ read: other.csv }}\n  t:\n    write: '-'\n    sql: |\n      {sql}\n"))
}

#[test]
fn arithmetic_is_exact() {
    query("SELECT id, price * price AS square, price * 1.07 AS gross FROM orders WHERE day < '2024-02-01';")
        .prints("id,square,gross\n1,0.0225,0.1605\n");
    query("select 0.1 + 0.2 as x").prints("x\n0.3\n");
}

#[test]
fn groups_orders_and_limits() {
    query(r#"SELECT c."Full Name", SUM(o.price) AS total, count(*) FROM orders o JOIN clients c ON c.id = o.client GROUP BY 1 HAVING total > 1 ORDER BY total DESC"#)
        .prints("Full Name,total,count(*)\nAna,4.15,2\nBo,2.00,1\n");
    query("SELECT date_trunc('month', day) AS month, sum(price) / sum(sum(price)) OVER () > 0.5 AS most FROM orders GROUP BY ALL ORDER BY 1 LIMIT 2 OFFSET 1")
        .prints("month,most\n2024-02-01,true\n2024-03-01,false\n");
    query("SELECT DISTINCT client FROM orders ORDER BY client DESC NULLS FIRST").prints("client\n\"\"\n20\n10\n");
    query("SELECT id FROM orders WINDOW w AS (PARTITION BY client ORDER BY day DESC) QUALIFY row_number() OVER w = 1")
        .prints("id\n2\n3\n4\n");
}

#[test]
fn joins_keep_the_rows_that_sql_keeps() {
    let pairs = |join: &str| query(&format!("SELECT o.id, c.id AS c FROM orders o {join}"));
    pairs("LEFT JOIN clients c ON o.client = c.id AND o.price > 1").prints("id,c\n1,\n2,20\n3,10\n4,\n");
    pairs("FULL JOIN clients c ON o.client = c.id").prints("id,c\n1,10\n2,20\n3,10\n4,\n,30\n");
    pairs("RIGHT JOIN clients c ON o.client > c.id").prints("id,c\n2,10\n,20\n,30\n");
    pairs(", clients c WHERE o.id * 10 = c.id AND c.id > 10").prints("id,c\n2,20\n3,30\n");
    query(
        "SELECT * EXCLUDE (price, day) FROM (SELECT client AS id, price, day FROM orders) FULL JOIN clients USING (id)",
    )
    .prints("id,Full Name\n10,Ana\n20,Bo\n10,Ana\n,\n30,Cy\n");
}

#[test]
fn subqueries_and_unions() {
    query("WITH orders AS (SELECT * FROM orders WHERE price > (SELECT avg(price) FROM orders)) SELECT id FROM orders")
        .prints("id\n2\n3\n");
    query("SELECT id FROM clients WHERE id IN (SELECT client FROM orders)").prints("id\n10\n20\n");
    query("SELECT id FROM clients WHERE id NOT IN (SELECT client FROM orders WHERE client > 0)").prints("id\n30\n");
    query("SELECT id FROM clients WHERE id NOT IN (SELECT client FROM orders)").prints("id\n");
    query("SELECT client FROM orders WHERE id < 4 UNION SELECT id FROM clients ORDER BY 1 DESC")
        .prints("client\n30\n20\n10\n");
    query("SELECT count(*) AS n FROM orders.rejects").prints("n\n0\n");
}

#[test]
fn mistakes_are_named() {
    query("SELECT * FROM order_s").refuses(&["no table `order_s`", "did you mean `orders`"]);
    query("SELECT prise FROM orders").refuses(&["did you mean `price`"]);
    query("SELECT id FROM orders JOIN clients ON client = clients.id").refuses(&["could mean several"]);
    query("SELECT client, day FROM orders GROUP BY client").refuses(&["`day` has a value for each row"]);
    query("SELECT * FROM read_csv('in.csv')").refuses(&[]);
    query("SELECT * EXCLUDE (id, \"Full Name\") FROM clients").refuses(&["selects no column"]);
    query("SELECT id FROM orders HAVING id > 1").refuses(&[]);
    query(&["SELECT 1 AS a"; 3000].join(" UNION ALL ")).refuses(&["more than 500"]);
    query("DROP TABLE orders").refuses(&["cannot be read"]);
    query("SELECT 1 / (id - 2) FROM orders").stops(&["in.csv line 3", "division by zero"]);
}
