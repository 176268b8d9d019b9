! Each rank scales its part of a field by the distance from a source. The total comes out as NaN.
program field
  use mpi
  implicit none
  integer, parameter :: n = 100
  real(8), allocatable :: potential(:, :)
  real(8) :: distance, total
  integer :: rank, i, j, error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  allocate(potential(rank*n + 1:(rank + 1)*n, n))
  do j = 1, n
    do i = lbound(potential, 1), ubound(potential, 1)
      distance = hypot(dble(i - 237), dble(j - 51))
      potential(i, j) = sin(distance) / distance
    end do
  end do
  call MPI_Allreduce(sum(potential), total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
  if (rank == 0) print *, 'total =', total
  call MPI_Finalize(error)
end program
